// The sums of every way to cut a table into blocks, from prefix sums.
#pragma once

#include <array>
#include <vector>

#include "core/lanes.hpp"

namespace awe {

// A grid of kOrder axes. A cut has a threshold on each, and so makes 2^kOrder blocks.
template <size_t kOrder>
struct CutGrid {
  static constexpr size_t kBlocks = size_t{1} << kOrder;
  // Bit a of a corner's number picks the last position on axis a, in place of the threshold.
  using Corners = std::array<size_t, kBlocks>;
  using Blocks = std::array<Lanes, kBlocks>;

  size_t sizes[kOrder], strides[kOrder], n_cells = 1, n_cuts = 1;

  explicit CutGrid(const int* given) {
    for (size_t axis = kOrder; axis-- > 0;) {
      sizes[axis] = given[axis];
      strides[axis] = n_cells;
      n_cells *= sizes[axis];
      n_cuts *= sizes[axis] - 1;
    }
  }

  // Each cell becomes the sum of those up to it, or from it on, along every axis.
  template <bool kForward>
  void accumulate(Lanes* cells) const {
    for (size_t axis = 0; axis < kOrder; ++axis) {
      const size_t stride = strides[axis], span = stride * sizes[axis];
      for (Lanes* run = cells; run < cells + n_cells; run += span) {
        if (stride == 1) {
          Lanes sum = 0;
          for (size_t i = 0; i < span; ++i) {
            Lanes& cell = run[kForward ? i : span - 1 - i];
            cell = sum = sum + cell;
          }
        } else if (kForward) {
          for (size_t i = stride; i < span; ++i) run[i] += run[i - stride];
        } else {
          for (size_t i = span - stride; i-- > 0;) run[i] += run[i + stride];
        }
      }
    }
  }

  // Calls visit(cut, thresholds, corners) for each cut.
  template <class Visit>
  void for_each_cut(Visit visit) const {
    constexpr size_t kLast = kOrder - 1;
    size_t thresholds[kOrder] = {};
    for (size_t cut = 0; cut < n_cuts;) {
      Corners starts{};
      for (size_t corner = 0; corner < kBlocks; ++corner) {
        for (size_t axis = 0; axis < kOrder; ++axis) {
          starts[corner] +=
              strides[axis] * (corner >> axis & 1 ? sizes[axis] - 1 : thresholds[axis]);
        }
      }
      for (size_t i = 0; i + 1 < sizes[kLast]; ++i) {
        Corners corners = starts;
        for (size_t corner = 0; corner < kBlocks / 2; ++corner) corners[corner] += i;
        thresholds[kLast] = i;
        visit(cut++, thresholds, corners);
      }
      thresholds[kLast] = 0;
      for (size_t axis = kLast; axis-- > 0 && ++thresholds[axis] + 1 == sizes[axis];) {
        thresholds[axis] = 0;
      }
    }
  }

  // Along each axis in turn, takes the lower side from the upper, or the upper from the lower.
  template <bool kFromUpper>
  static void difference(Blocks& blocks) {
#pragma GCC unroll 3
    for (size_t axis = 0; axis < kOrder; ++axis) {
#pragma GCC unroll 8
      for (size_t block = 0; block < kBlocks; ++block) {
        if ((block >> axis & 1) == kFromUpper) blocks[block] -= blocks[block ^ (1 << axis)];
      }
    }
  }

  static Blocks block_sums(const Lanes* prefix, const Corners& corners) {
    Blocks blocks;
#pragma GCC unroll 8
    for (size_t block = 0; block < kBlocks; ++block) blocks[block] = prefix[corners[block]];
    difference<true>(blocks);
    return blocks;
  }

  // The prior of each threshold of an axis, from prefix sums of curvature.
  std::vector<Lanes> priors(size_t axis, const Lanes* prefix) const {
    constexpr float kEvenPrior = 0.5f;  // spread evenly; the rest follows the rows beside each
    constexpr float kTinyCurvature = 1e-12f;
    const size_t n = sizes[axis];
    const auto up_to = [&](size_t i) { return prefix[n_cells - 1 - (n - 1 - i) * strides[axis]]; };
    const Lanes half_share = 0.5f / (up_to(n - 1) + kTinyCurvature);
    std::vector<Lanes> priors(n - 1);
    for (size_t i = 0; i + 1 < n; ++i) {
      priors[i] = max(up_to(i + 1) - (i ? up_to(i - 1) : 0), 0) * half_share + kEvenPrior / n;
    }
    return priors;
  }
};

}  // namespace awe
