#include "published/growing_rule.hpp"

#include <cmath>
#include <numeric>

#include "core/growing.hpp"
#include "published/value_counter.hpp"

namespace awe {
namespace {

// A level is cut into enough runs for the threads to share, and a wide one into short runs.
constexpr size_t kLeastRuns = 64, kNodesARun = 512;
// A candidate is one integer that sorts by impurity, and then by the feature in its low bits.
constexpr int kFeatureBits = 16;
// Rounding an impurity to 40 bits makes ties exact, whatever the order of the sum.
constexpr double kImpuritySteps = 0x1p40;
// Above any Gini impurity, so that a feature which all the rows lack ranks last.
constexpr double kImpurityOfNoRows = 2;
// Rough operations for each cell of the table, which decide whether threads pay.
constexpr double kWorkOfACell = 200;

class PublishedRule {
 public:
  static constexpr bool kMerges = true;
  struct Node {
    uint64_t key;     // the sum of its conditions' hashes, which ignores their order
    uint32_t parent;  // the first one that chose it
    uint16_t feature;
    Code code;
  };

  PublishedRule(CodeMatrix codes, const Shapes& shapes, Targets targets,
                const PublishedGrowth& growth, const Workers& workers)
      : codes_(codes),
        shapes_(shapes),
        growth_(growth),
        counter_(codes, shapes, workers),
        all_rows_(codes.n_rows),
        scratch_(workers.n_threads) {
    // Splitting keeps this order, so each class is one run of a node's rows.
    std::vector<size_t> starts(targets.n_classes + 1);
    for (size_t row = 0; row < codes.n_rows; ++row)
      ++starts[static_cast<int>(targets.values[row]) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (size_t row = 0; row < codes.n_rows; ++row) {
      all_rows_[starts[static_cast<int>(targets.values[row])]++] = row;
    }
  }

  Node root() const { return {0, 0, 0, 0}; }

  size_t plan(const Level<Node>& level) {
    if (level.depth >= growth_.max_depth) return 0;
    refuse_if_hopeless(level);
    const size_t width = level.end - level.begin;
    return std::max<size_t>(width / kNodesARun, std::min(width, kLeastRuns));
  }

  void expand(const Level<Node>& level, size_t node, size_t worker, Brood<Node>& brood) {
    const size_t before = brood.links.size();
    add_children(level, node, scratch_[worker], brood);
    // Reporting in batches keeps the threads from fighting over the counter.
    constexpr size_t kBatch = 1024;
    const size_t added = (brood.links.size() / kBatch - before / kBatch) * kBatch;
    if (added && (n_links_ += added) > growth_.max_links) throw LatticeTooLarge(level.depth + 1);
  }

 private:
  // A parent's rows, sorted by one feature. Siblings come in order, so they reuse it.
  struct Partition {
    int64_t parent = -1;
    size_t feature = 0;
    std::vector<uint32_t> rows, starts;
  };
  struct alignas(64) Scratch {
    std::vector<Partition> partitions;  // by depth
    std::vector<int> classes;           // present in the node
    std::vector<int32_t> counts;        // by present class, then cell
    std::vector<double> sizes, impurities;
    std::vector<uint8_t> used;
    std::vector<uint64_t> candidates;  // see kFeatureBits
  };
  struct Rows {
    const uint32_t* data;
    size_t size;
  };

  // Expands a few nodes first, so that a level far past the budget is refused at once.
  void refuse_if_hopeless(const Level<Node>& level) {
    constexpr size_t kSamples = 8;
    constexpr size_t kLeastWidth = 64 * kSamples;  // so that the samples add little to the work
    constexpr size_t kMargin = 4;                  // so few samples give only a rough estimate
    const size_t width = level.end - level.begin;
    if (width < kLeastWidth) return;
    Brood<Node> brood;
    for (size_t sample = 0; sample < kSamples; ++sample) {
      add_children(level, level.begin + scale_hash(mix(1, sample), width), scratch_[0], brood);
    }
    if (brood.links.size() * width / kSamples > kMargin * growth_.max_links) {
      throw LatticeTooLarge(level.depth + 1);
    }
  }

  Rows rows_of(const std::vector<Node>& nodes, size_t index, int depth, Scratch& scratch) const {
    if (depth == 0) return {all_rows_.data(), all_rows_.size()};
    const Node& node = nodes[index];
    Partition& partition = scratch.partitions[depth - 1];
    if (partition.parent != node.parent || partition.feature != node.feature) {
      const Rows rows = rows_of(nodes, node.parent, depth - 1, scratch);
      const Code* column = codes_.data + node.feature;
      const size_t stride = codes_.n_features;
      partition.parent = node.parent;
      partition.feature = node.feature;
      partition.starts.assign(shapes_[node.feature].n_codes + 2, 0);
      if (partition.rows.size() < rows.size) partition.rows.resize(rows.size);
      uint32_t* starts = partition.starts.data();
      for (size_t i = 0; i < rows.size; ++i) ++starts[column[rows.data[i] * stride] + 2];
      std::partial_sum(partition.starts.begin(), partition.starts.end(), starts);
      for (size_t i = 0; i < rows.size; ++i) {
        partition.rows[starts[column[rows.data[i] * stride] + 1]++] = rows.data[i];
      }
    }
    const uint32_t begin = partition.starts[node.code];
    return {partition.rows.data() + begin, partition.starts[node.code + 1] - begin};
  }

  void count_values(Rows rows, const double* class_sizes, Scratch& scratch) const {
    const size_t n_cells = counter_.n_cells();
    scratch.counts.resize(scratch.classes.size() * n_cells);
    scratch.sizes.resize(n_cells);
    scratch.impurities.resize(n_cells);
    vectorized([&] {
      double* __restrict sizes = scratch.sizes.data();
      double* __restrict squares = scratch.impurities.data();
      std::fill_n(sizes, n_cells, 0.0);
      std::fill_n(squares, n_cells, 0.0);
      int32_t* counts = scratch.counts.data();
      for (int k : scratch.classes) {
        const auto n_rows = static_cast<size_t>(class_sizes[k]);
        counter_.count(rows.data, n_rows, counts);
        for (size_t cell = 0; cell < n_cells; ++cell) {
          const double count = counts[cell];
          sizes[cell] += count;
          squares[cell] += count * count;
        }
        rows.data += n_rows;
        counts += n_cells;
      }
      for (size_t cell = 0; cell < n_cells; ++cell) {
        squares[cell] = sizes[cell] - squares[cell] / std::max(sizes[cell], 1.0);
      }
    });
  }

  void keep_purest(uint64_t key, Scratch& scratch) const {
    std::vector<uint64_t>& candidates = scratch.candidates;
    const size_t n_kept = growth_.features_per_node;
    if (candidates.size() <= n_kept) return;
    const size_t n_ranked =
        std::max(n_kept, static_cast<size_t>(growth_.node_split_fraction * candidates.size()));
    if (n_ranked < candidates.size()) {
      Random random(mix(growth_.seed, key));
      for (size_t i = 0; i < n_ranked; ++i) {
        std::swap(candidates[i], candidates[i + random.below(candidates.size() - i)]);
      }
      candidates.resize(n_ranked);
    }
    for (uint64_t& candidate : candidates) {
      const size_t first = counter_.first_cell(candidate), end = first + shapes_[candidate].n_codes;
      double size = 0, impurity = 0;
      for (size_t cell = first; cell < end; ++cell) {
        size += scratch.sizes[cell];
        impurity += scratch.impurities[cell];
      }
      const double gini = size > 0 ? impurity / size : kImpurityOfNoRows;
      const auto rank = static_cast<int64_t>(gini * kImpuritySteps + 0.5);
      candidate |= static_cast<uint64_t>(rank) << kFeatureBits;
    }
    // A selection sort without branches beats std::partial_sort at these sizes.
    for (size_t i = 0; i < n_kept; ++i) {
      uint64_t best = candidates[i];
      for (size_t j = i + 1; j < candidates.size(); ++j) {
        const uint64_t other = candidates[j];
        candidates[j] = std::max(best, other);
        best = std::min(best, other);
      }
      candidates[i] = best & ((1 << kFeatureBits) - 1);
    }
    candidates.resize(n_kept);
  }

  void add_children(const Level<Node>& level, size_t index, Scratch& scratch,
                    Brood<Node>& brood) const {
    const int n_classes = level.lattice.n_classes;
    const double* class_sizes = level.lattice.sums_of(index);
    scratch.classes.clear();
    for (int k = 0; k < n_classes; ++k) {
      if (class_sizes[k] > 0) scratch.classes.push_back(k);
    }
    if (scratch.classes.size() < 2) return;
    scratch.partitions.resize(level.depth);
    count_values(rows_of(level.nodes, index, level.depth, scratch), class_sizes, scratch);

    scratch.used.assign(shapes_.size(), 0);
    for (size_t above = index; above != 0; above = level.nodes[above].parent) {
      scratch.used[level.nodes[above].feature] = 1;
    }
    scratch.candidates.clear();
    for (size_t feature = 0; feature < shapes_.size(); ++feature) {
      if (!scratch.used[feature]) scratch.candidates.push_back(feature);
    }
    const uint64_t key = level.nodes[index].key;
    if (level.depth >= growth_.max_fully_connected_depth) keep_purest(key, scratch);

    for (uint64_t candidate : scratch.candidates) {
      const auto feature = static_cast<uint16_t>(candidate);
      for (int code = 0; code < shapes_[feature].n_codes; ++code) {
        const size_t cell = counter_.first_cell(feature) + code;
        if (scratch.sizes[cell] < growth_.n_min_to_add_leaf) continue;
        brood.links.push_back({0, only_code(code), feature, 0});
        brood.nodes.push_back({key + mix(0, candidate * kMaxCodes + code),
                               static_cast<uint32_t>(index), feature, static_cast<Code>(code)});
        const int32_t* count = &scratch.counts[cell];
        for (int k = 0; k < n_classes; ++k) {
          brood.sums.push_back(class_sizes[k] > 0 ? *count : 0);
          if (class_sizes[k] > 0 && k != scratch.classes.back()) count += counter_.n_cells();
        }
      }
    }
  }

  CodeMatrix codes_;
  const Shapes& shapes_;
  PublishedGrowth growth_;
  ValueCounter counter_;
  std::vector<uint32_t> all_rows_;
  std::vector<Scratch> scratch_;
  std::atomic<size_t> n_links_{0};
};

}  // namespace

Lattice grow_published(CodeMatrix codes, const Shapes& shapes, Targets targets,
                       const PublishedGrowth& growth, const Workers& workers) {
  Lattice lattice;
  lattice.n_features = codes.n_features;
  lattice.n_classes = targets.n_classes;
  lattice.sums.resize(targets.n_sums());
  for (size_t row = 0; row < codes.n_rows; ++row) targets.add_to(lattice.sums.data(), row);
  const Workers team = workers.for_work(kWorkOfACell * codes.n_rows * codes.n_features);
  PublishedRule rule(codes, shapes, targets, growth, team);
  grow(rule, lattice, team);
  return lattice;
}

}  // namespace awe
