// Draws the columns that a node tries, a few at a time and without repeats.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.hpp"
#include "trees/split.hpp"

namespace awe {

// The candidates that are known to be constant in a node, and so in all nodes below it. Each node
// has a copy, so only those that fit in a word are tracked.
class ConstantColumns {
 public:
  static constexpr size_t kMostTracked = 64;

  bool has(size_t candidate) const { return candidate < kMostTracked && (bits_ >> candidate & 1); }
  void add(size_t candidate) {
    if (candidate < kMostTracked) bits_ |= uint64_t{1} << candidate;
  }

 private:
  uint64_t bits_ = 0;
};

// Columns whose histograms are filled in one pass over the rows.
struct ColumnBatch {
  // Filling several at once hides the wait between additions to the same cell.
  static constexpr size_t kMost = 6;

  size_t size = 0;
  uint16_t candidates[kMost];  // positions among the candidates
  uint16_t columns[kMost];
};

class FeatureSampler {
 public:
  FeatureSampler(const std::vector<uint16_t>& columns, double fraction)
      : columns_(columns),
        quota_(std::max<size_t>(1, std::lround(fraction * columns.size()))),
        most_draws_(std::min(columns.size(), kDrawsAUsefulColumn * quota_ + kSpareDraws)),
        order_(columns.size()),
        swaps_(columns.size()) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  // Starts a node. Undoing the last shuffle makes its draws independent of the nodes before it.
  void restart() {
    while (n_drawn_ > 0) {
      --n_drawn_;
      std::swap(order_[n_drawn_], order_[swaps_[n_drawn_]]);
    }
  }

  // Whether a node should draw again, if `n_useful` of its columns so far could split it.
  bool wants_more(size_t n_useful) const { return n_useful < quota_ && n_drawn_ < most_draws_; }

  ColumnBatch draw(size_t n_useful, ConstantColumns constant, Random& random) {
    const size_t n_wanted = std::min(ColumnBatch::kMost, quota_ - n_useful);
    ColumnBatch batch;
    for (; batch.size < n_wanted && n_drawn_ < order_.size(); ++n_drawn_) {
      swaps_[n_drawn_] = n_drawn_ + random.below(order_.size() - n_drawn_);
      std::swap(order_[n_drawn_], order_[swaps_[n_drawn_]]);
      const uint16_t candidate = order_[n_drawn_];
      batch.candidates[batch.size] = candidate;
      batch.columns[batch.size] = columns_[candidate];
      batch.size += !constant.has(candidate);
    }
    return batch;
  }

 private:
  // Useless columns do not count toward the quota, but the hunt for others has a limit. The spare
  // draws cover the tracked constant columns, which cost nothing, and some more.
  static constexpr size_t kDrawsAUsefulColumn = 4, kSpareDraws = ConstantColumns::kMostTracked + 16;

  const std::vector<uint16_t>& columns_;
  size_t quota_, most_draws_;
  std::vector<uint16_t> order_, swaps_;  // a Fisher-Yates shuffle, n_drawn_ steps in
  size_t n_drawn_ = 0;
};

}  // namespace awe
