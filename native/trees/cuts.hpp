// The gain of parting a node's cells in two, and the best place to do so in a run of them.
#pragma once

#include <cstring>

#include "trees/node_summary.hpp"

namespace awe {

struct Cut {
  float gain;
  size_t last;  // position of the last code on the left
};

// The cuts to try: those after positions [first, end) of `codes`.
struct CutRange {
  const Code* codes;
  size_t first, end;
  int direction;  // +1 if the right side may not be the lower, -1 if not the higher, else 0
};

// The drop in squared error (Gini impurity, for classes) if the cell `left` parts from the rest of
// the node, or kNoGain if that is not allowed.
template <Channels kChannels>
inline float gain_of(const NodeSummary<kChannels>& node, const float* left, int direction,
                     float l2) {
  const float weight = node.total[0], n_left = left[0], n_right = weight - n_left;
  float squares = 0;
  if constexpr (kChannels == Channels::kScalar) {
    const float excess = left[1] - n_left * node.mean[1];
    squares = excess * direction > 0 ? -1 : excess * excess;
  } else {
    float lanes[kCellLanes] = {};
    for (size_t c = 0; c < node.layout.width(); c += kCellLanes) {
      for (size_t lane = 0; lane < kCellLanes; ++lane) {
        const float excess = left[c + lane] - n_left * node.mean[c + lane];
        lanes[lane] += excess * excess;
      }
    }
    squares = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }
  const float gain = squares * (weight + 2 * l2) / ((n_left + l2) * (n_right + l2));
  return std::min(n_left, n_right) >= node.least_weight && squares >= 0 ? gain : kNoGain;
}

// Of equal gains, the last wins. The cell `left` holds what is on the left from the start, and is
// used up.
template <Channels kChannels>
inline Cut best_cut(const NodeSummary<kChannels>& node, const float* cells, const CutRange& range,
                    float* left, float l2) {
  float pair[2];
  if constexpr (kChannels == Channels::kScalar) {
    std::copy_n(left, 2, pair);  // a local copy stays in registers
    left = pair;
  }
  const auto move_left = [&](size_t position) {
    node.layout.add(left, cells + range.codes[position] * node.layout.width());
  };
  for (size_t position = 0; position < range.first; ++position) move_left(position);
  // Gain and position share one integer, so that the maximum needs no branch.
  constexpr int kPositionBits = 16;
  constexpr int64_t kPositions = int64_t{1} << kPositionBits;
  static_assert(kMaxCodes <= kPositions);
  int64_t best = -1;
  for (size_t position = range.first; position < range.end; ++position) {
    move_left(position);
    const float gain = gain_of(node, left, range.direction, l2);
    int32_t bits;
    std::memcpy(&bits, &gain, sizeof bits);
    best = std::max(best, bits * kPositions + static_cast<int64_t>(position));
  }
  if (best < 0) return {kNoGain, 0};
  const auto bits = static_cast<int32_t>(best >> kPositionBits);
  Cut cut{0, static_cast<size_t>(best & (kPositions - 1))};
  std::memcpy(&cut.gain, &bits, sizeof bits);
  return cut;
}

}  // namespace awe
