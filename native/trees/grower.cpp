#include "trees/grower.hpp"

#include <memory>

#include "core/growing.hpp"
#include "trees/feature_sampler.hpp"
#include "trees/histograms.hpp"
#include "trees/node_summary.hpp"
#include "trees/splitter.hpp"

namespace awe {
namespace {

// Nodes differ in size, so each thread takes several runs of them, to finish with the others.
constexpr size_t kRunsAThread = 4;
// The share of its gain that a split no better than chance still earns, which only breaks ties.
constexpr double kTieBreakingShare = 0.02;
// Rough operations for each item, beside one for each column tried, which decide whether threads
// pay.
constexpr double kWorkToPartition = 2;

// One thread's stages, aligned so that no two threads share a cache line.
template <Channels kChannels>
struct alignas(64) Stages {
  NodeSummarizer<kChannels> summarizer;
  FeatureSampler sampler;
  HistogramBuilder<kChannels> histograms;
  Splitter<kChannels> splitter;
  Split best = {};  // kept between nodes for its memory alone

  // The best split on a sample of the columns, until the next call; null if the node should stay a
  // leaf. `constant` gains the columns that are found to be so.
  const Split* find_split(const NodeSummary<kChannels>& node, ConstantColumns& constant,
                          Random& random) {
    best.gain = kNoGain;
    sampler.restart();
    for (size_t n_useful = 0; sampler.wants_more(n_useful);) {
      const ColumnBatch batch = sampler.draw(n_useful, constant, random);
      histograms.build(node, batch, [&](size_t slot, const Histogram& histogram) {
        const Verdict verdict = splitter.improve(best, node, histogram, random);
        n_useful += verdict == Verdict::kUseful;
        if (verdict == Verdict::kConstant && !node.is_sampled()) {
          constant.add(batch.candidates[slot]);
        }
      });
    }
    return best.gain >= 0 ? &best : nullptr;
  }
};

// What a split gained beyond chance, which is about what the best of so many useless columns gains.
double merit_of(const Split& split, float noise, size_t n_columns) {
  const double chance = 2 * std::log(n_columns) * noise;
  return std::max(split.gain - chance, kTieBreakingShare * split.gain);
}

// Appends a bit for each of the column's codes, set if it goes left.
void append_left_codes(const Split& split, int n_codes, std::vector<uint64_t>& sets) {
  const size_t first_word = sets.size();
  sets.resize(first_word + (n_codes + 63) / 64);
  uint64_t* words = &sets[first_word];
  const auto insert = [&](int code) { words[code >> 6] |= uint64_t{1} << (code & 63); };
  const int n_full = (split.threshold + 1) / 64;
  std::fill_n(words, n_full, ~uint64_t{0});
  for (int code = n_full * 64; code <= split.threshold; ++code) insert(code);
  for (Code code : split.others) insert(code);
}

// The rule that core/growing.hpp grows a branch by.
template <Channels kChannels>
class BranchRule {
 public:
  static constexpr bool kMerges = false;
  struct Node {
    uint32_t begin, end;  // in the items
    ConstantColumns constant;
  };

  BranchRule(const Candidates& candidates, std::vector<Item>& items, const float* gradients,
             const SplitSettings& settings, size_t max_nodes, uint64_t seed, size_t n_threads,
             std::vector<double>* merits)
      : candidates_(candidates),
        items_(items),
        spare_(new Item[items.size()]),
        settings_(settings),
        max_nodes_(max_nodes),
        seed_(seed),
        merits_(merits) {
    stages_.reserve(n_threads);
    for (size_t worker = 0; worker < n_threads; ++worker) {
      stages_.push_back({NodeSummarizer<kChannels>(settings, candidates.n_classes, gradients),
                         FeatureSampler(candidates.columns, settings.feature_fraction),
                         HistogramBuilder<kChannels>(candidates),
                         Splitter<kChannels>(candidates, settings)});
    }
  }

  Node root() const { return {0, static_cast<uint32_t>(items_.size()), {}}; }

  size_t plan(const Level<Node>& level) {
    if (level.depth >= settings_.max_depth || level.end + 2 > max_nodes_) return 0;
    least_items_ = std::max<size_t>(2, static_cast<size_t>(2 * settings_.min_leaf_rows));
    const size_t room = (max_nodes_ - level.end) / 2;
    if (room < level.end - level.begin) {
      // What is left of the budget goes to the largest nodes.
      std::vector<uint32_t> sizes;
      for (size_t node = level.begin; node < level.end; ++node) {
        sizes.push_back(level.nodes[node].end - level.nodes[node].begin);
      }
      std::nth_element(sizes.begin(), sizes.begin() + room, sizes.end(), std::greater<>());
      least_items_ = std::max<size_t>(least_items_, sizes[room] + 1);
    }
    return stages_.size() > 1 ? kRunsAThread * stages_.size() : 1;
  }

  void expand(const Level<Node>& level, size_t index, size_t worker, Brood<Node>& brood) {
    Node node = level.nodes[index];
    if (node.end - node.begin < least_items_) return;
    Stages<kChannels>& stages = stages_[worker];
    const auto summary = stages.summarizer.summarize(&items_[node.begin], node.end - node.begin);
    if (!summary) return;
    Random random(mix(seed_, index));
    const Split* split = stages.find_split(*summary, node.constant, random);
    if (!split) return;
    if (merits_) (*merits_)[split->feature] += merit_of(*split, summary->noise, merits_->size());
    add_children(node, *split, level.depth + 1 < settings_.max_depth, brood);
  }

 private:
  // The items are parted only if the children may be split in turn.
  void add_children(Node node, const Split& split, bool may_split, Brood<Node>& brood) {
    uint32_t set = codes_up_to(split.threshold);
    const uint64_t* bits = nullptr;
    if (!split.others.empty()) {
      const size_t first_word = brood.sets.size();
      append_left_codes(split, candidates_.shapes[split.feature].n_codes, brood.sets);
      set = (kSharedWords + first_word) * 64;
      bits = &brood.sets[first_word];
    }
    uint32_t middle = node.begin;
    if (may_split) {
      const int threshold = split.threshold;
      middle = bits ? partition(node, split.feature, [=](Code code) { return bit_at(bits, code); })
                    : partition(node, split.feature, [=](Code code) { return code <= threshold; });
    }
    brood.links.push_back({0, set, split.feature, 0});
    brood.links.push_back({0, set, split.feature, 1});
    brood.nodes.push_back({node.begin, middle, node.constant});
    brood.nodes.push_back({middle, node.end, node.constant});
  }

  // Stable, so that the first rows of any node remain a random sample of it.
  template <class GoesLeft>
  uint32_t partition(Node node, size_t feature, GoesLeft goes_left) {
    const Code* column = candidates_.codes.data + feature;
    const size_t stride = candidates_.codes.n_features;
    Item *left = &items_[node.begin], *const first_right = &spare_[node.begin],
         *right = first_right;
    for (const Item *next = left, *end = left + (node.end - node.begin); next != end; ++next) {
      const Item item = *next;
      const size_t is_left = goes_left(column[item.row * stride]);
      *left = *right = item;
      left += is_left;
      right += 1 - is_left;
    }
    std::copy(first_right, right, left);
    return left - items_.data();
  }

  const Candidates& candidates_;
  std::vector<Item>& items_;
  std::unique_ptr<Item[]> spare_;
  const SplitSettings& settings_;
  size_t max_nodes_, least_items_ = 2;
  uint64_t seed_;
  std::vector<double>* merits_;
  std::vector<Stages<kChannels>> stages_;  // for each thread
};

}  // namespace

Lattice grow_branch(const Candidates& candidates, std::vector<Item>& items, Channels channels,
                    const float* gradients, const SplitSettings& settings, size_t max_nodes,
                    uint64_t seed, const Workers& workers, std::vector<double>* merits) {
  Lattice branch;
  branch.n_features = candidates.shapes.size();
  branch.n_classes = candidates.n_classes;
  const Workers team = workers.for_work(
      items.size() * (kWorkToPartition + settings.feature_fraction * candidates.columns.size()));
  const auto grow_with = [&](auto kind) {
    BranchRule<decltype(kind)::value> rule(candidates, items, gradients, settings, max_nodes, seed,
                                           team.n_threads, merits);
    grow(rule, branch, team);
  };
  if (channels == Channels::kScalar) {
    grow_with(std::integral_constant<Channels, Channels::kScalar>{});
  } else if (channels == Channels::kClasses) {
    grow_with(std::integral_constant<Channels, Channels::kClasses>{});
  } else {
    grow_with(std::integral_constant<Channels, Channels::kDense>{});
  }
  return branch;
}

}  // namespace awe
