// What the stages of growing pass to each other: rows, settings, and the split that they find.
#pragma once

#include "core/codes.hpp"

namespace awe {

// A row as the search sees it.
struct Item {
  uint32_t row;
  float weight;  // in observations, or a Hessian
  float target;  // a number, a Newton step, or a class index
};

// A histogram cell sums the items' weights, and then one of these.
enum class Channels {
  kScalar,   // weight * target
  kClasses,  // the weight, in the channel of the item's class
  kDense,    // a vector of gradients for each row
};

struct SplitSettings {
  int max_depth;
  double feature_fraction;
  double min_leaf_rows;
  size_t random_cut_rows;   // nodes up to this size try one random cut a feature, not all cuts
  size_t max_scanned_rows;  // a larger node picks its condition from this many of its rows
  double l2 = 0;
  std::vector<int> monotonic = {};  // +1, -1 or 0 for each feature; may be empty
};

// The gain of a split that is not allowed, or not found. Any other is at least 0.
constexpr float kNoGain = -1;

struct Split {
  float gain = kNoGain;
  uint16_t feature = 0;
  int threshold = -1;        // ordered codes up to this go left
  std::vector<Code> others;  // the unordered codes that go left
};

}  // namespace awe
