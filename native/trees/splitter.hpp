// Finds the best way to split a node on one column, from that column's histogram.
#pragma once

#include "trees/cuts.hpp"
#include "trees/histograms.hpp"

namespace awe {

// What a column turned out to be in a node.
enum class Verdict {
  kConstant,
  kPricedOut,  // it did no better than its many levels explain
  kUseful,
};

template <Channels kChannels>
class Splitter {
 public:
  using Node = NodeSummary<kChannels>;

  Splitter(const Candidates& candidates, const SplitSettings& settings)
      : settings_(settings),
        l2_(settings.l2),
        left_(CellLayout<kChannels>::width_for(candidates.n_classes)),
        high_(left_.size()),
        low_(left_.size()),
        leanings_(candidates.most_codes()),
        sorted_(leanings_.size()) {}

  // Replaces `best` if the column has a split that gains more.
  Verdict improve(Split& best, const Node& node, const Histogram& histogram, Random& random) {
    if (histogram.n_occupied < 2) return Verdict::kConstant;
    const size_t n_numbers = count_numbers(histogram);
    if (n_numbers == 0) return split_categories(best, node, histogram, random);
    split_numbers(best, node, histogram, n_numbers, random);
    return Verdict::kUseful;
  }

 private:
  // Rows at the node's mean that are added to a level, so that a rare one sorts near the middle.
  static constexpr float kSmoothingRows = 2;
  // Sorting n useless categories by their own means gains about 0.64 n times the noise. Without a
  // charge above that, columns with many levels would win every node.
  static constexpr float kLevelCharge = 0.9f;
  // Numbers gain by chance too, and pay nothing: more with the best cut than with a random one.
  static constexpr float kFreeLevels = 4, kFreeLevelsBesideRandomCuts = 2;
  // Where a node has few rows for each of a column's many levels, any few of them split it
  // perfectly. Such a column pays for all its levels there, and for some more.
  static constexpr int kMostNeverSparse = 16, kLeastRowsALevel = 4;
  static constexpr float kFreeLevelsIfSparse = -2;

  // Beside numbers, missing values and words move as two blocks: those above the node's mean, and
  // those below. A set of blocks has these bits.
  enum Block { kHigh = 1, kLow = 2 };
  struct Blocks {
    int present = 0;
    size_t channel = 1;  // in which they are high or low
  };

  bool cuts_at_random(const Node& node) const {
    return node.n_node_items <= settings_.random_cut_rows;
  }

  // The occupied codes that are ordered. They come first.
  static size_t count_numbers(const Histogram& histogram) {
    if (histogram.occupied[0] >= histogram.shape.n_ordered) return 0;
    size_t n = histogram.n_occupied;
    while (histogram.occupied[n - 1] >= histogram.shape.n_ordered) --n;
    return n;
  }

  static const float* cell_of(const Node& node, const Histogram& histogram, int code) {
    return histogram.cells + code * node.layout.width();
  }

  // How far above the node's mean a cell is, in one channel, shrunk for small cells.
  static float lean(const Node& node, const float* cell, size_t channel) {
    return (cell[channel] - cell[0] * node.mean[channel]) /
           (cell[0] + kSmoothingRows * node.row_weight);
  }

  static Block block_of(const Node& node, const float* cell, size_t channel) {
    return lean(node, cell, channel) > 0 ? kHigh : kLow;
  }

  // Several classes give levels no one order, so the class of a random row decides.
  static size_t pick_channel(const Node& node, Random& random) {
    if constexpr (kChannels == Channels::kScalar) return 1;
    return node.layout.channel_of(node.items[random.below(node.n_items)]);
  }

  // Unordered codes that the node never saw join the heavier side of a cut of `codes`.
  static void add_absent(Split& split, const Node& node, const Histogram& histogram,
                         const Code* codes, Cut cut) {
    float left_weight = 0;
    for (size_t i = 0; i <= cut.last; ++i) left_weight += *cell_of(node, histogram, codes[i]);
    if (2 * left_weight <= node.total[0]) return;
    for (int code = histogram.shape.n_ordered; code < histogram.shape.n_codes; ++code) {
      if (*cell_of(node, histogram, code) == 0) split.others.push_back(code);
    }
  }

  // The occupied codes, by their lean.
  const Code* sort_levels(const Node& node, const Histogram& histogram, Random& random) {
    const size_t n = histogram.n_occupied;
    if (n == 2) return histogram.occupied;
    const size_t channel = pick_channel(node, random);
    for (size_t i = 0; i < n; ++i) {
      const Code code = histogram.occupied[i];
      leanings_[i] = {lean(node, cell_of(node, histogram, code), channel), code};
    }
    std::sort(leanings_.begin(), leanings_.begin() + n);
    for (size_t i = 0; i < n; ++i) sorted_[i] = leanings_[i].second;
    return sorted_.data();
  }

  float charged_levels(const Node& node, const Histogram& histogram) const {
    const bool sparse =
        histogram.shape.n_codes > std::max<int>(kMostNeverSparse, node.n_items / kLeastRowsALevel);
    const float free_levels = sparse                 ? kFreeLevelsIfSparse
                              : cuts_at_random(node) ? kFreeLevelsBesideRandomCuts
                                                     : kFreeLevels;
    return std::max(0.0f, histogram.n_occupied - free_levels);
  }

  Verdict split_categories(Split& best, const Node& node, const Histogram& histogram,
                           Random& random) {
    const Code* codes = sort_levels(node, histogram, random);
    node.layout.clear(left_.data());
    Cut cut =
        best_cut(node, histogram.cells, {codes, 0, histogram.n_occupied - 1, 0}, left_.data(), l2_);
    const float n_charged = charged_levels(node, histogram);
    cut.gain -= kLevelCharge * n_charged * node.noise / std::max(1, node.layout.n_channels() - 1);
    if (cut.gain >= 0 && cut.gain > best.gain) {
      best.gain = cut.gain;
      best.feature = histogram.column;
      best.threshold = -1;
      best.others.assign(codes, codes + cut.last + 1);
      add_absent(best, node, histogram, codes, cut);
    }
    return cut.gain < 0 && n_charged > 0 ? Verdict::kPricedOut : Verdict::kUseful;
  }

  // Sums the cells that follow the numbers into `high_` and `low_`.
  Blocks sum_blocks(const Node& node, const Histogram& histogram, size_t n_numbers,
                    Random& random) {
    if (n_numbers == histogram.n_occupied) return {};
    Blocks blocks{0, pick_channel(node, random)};
    node.layout.clear(high_.data());
    node.layout.clear(low_.data());
    for (size_t i = n_numbers; i < histogram.n_occupied; ++i) {
      const float* cell = cell_of(node, histogram, histogram.occupied[i]);
      const Block block = block_of(node, cell, blocks.channel);
      node.layout.add((block == kHigh ? high_ : low_).data(), cell);
      blocks.present |= block;
    }
    return blocks;
  }

  Cut best_cut_with(int left_blocks, const Node& node, const Histogram& histogram,
                    const CutRange& range) {
    node.layout.clear(left_.data());
    if (left_blocks & kHigh) node.layout.add(left_.data(), high_.data());
    if (left_blocks & kLow) node.layout.add(left_.data(), low_.data());
    return best_cut(node, histogram.cells, range, left_.data(), l2_);
  }

  // Tries each block on each side of each threshold, and then apart from all the numbers.
  void split_numbers(Split& best, const Node& node, const Histogram& histogram, size_t n_numbers,
                     Random& random) {
    const Code* codes = histogram.occupied;
    const Blocks blocks = sum_blocks(node, histogram, n_numbers, random);
    const std::vector<int>& directions = settings_.monotonic;
    const int direction = histogram.column < directions.size() ? directions[histogram.column] : 0;
    CutRange between{codes, 0, n_numbers - 1, direction};
    int random_threshold = -1;
    if (cuts_at_random(node) && n_numbers > 1) {
      random_threshold = codes[0] + random.below(codes[n_numbers - 1] - codes[0]);
      for (size_t i = 1; i < n_numbers; ++i) between.first += codes[i] <= random_threshold;
      between.end = between.first + 1;
    }
    const auto threshold_of = [&](Cut cut) -> int {
      if (cut.last == n_numbers - 1) return histogram.shape.n_ordered - 1;
      if (cuts_at_random(node)) return random_threshold;
      // Halfway across the codes that the node lacks, rounded either way at random.
      return (codes[cut.last] + codes[cut.last + 1] - 1 + random.below(2)) / 2;
    };
    const auto consider = [&](int left_blocks, const CutRange& range) {
      const Cut cut = best_cut_with(left_blocks, node, histogram, range);
      if (!(cut.gain > best.gain)) return;
      best.gain = cut.gain;
      best.feature = histogram.column;
      best.threshold = threshold_of(cut);
      best.others.clear();
      if (histogram.shape.n_codes == histogram.shape.n_ordered) return;
      for (size_t i = n_numbers; i < histogram.n_occupied; ++i) {
        const Block block = block_of(node, cell_of(node, histogram, codes[i]), blocks.channel);
        if (left_blocks & block) best.others.push_back(codes[i]);
      }
      add_absent(best, node, histogram, codes, cut);
    };
    for (int left_blocks = 0; left_blocks <= blocks.present; ++left_blocks) {
      if (left_blocks & ~blocks.present) continue;
      consider(left_blocks, between);
      if (left_blocks != blocks.present)
        consider(left_blocks, {codes, n_numbers - 1, n_numbers, 0});
    }
  }

  const SplitSettings& settings_;
  float l2_;
  // Scratch space, which carries nothing from one column to the next.
  std::vector<float> left_, high_, low_;  // a cell each
  std::vector<std::pair<float, Code>> leanings_;
  std::vector<Code> sorted_;
};

}  // namespace awe
