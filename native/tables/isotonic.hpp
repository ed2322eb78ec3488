// Makes a table monotonic along some of its axes.
#pragma once

#include <cstddef>
#include <vector>

namespace awe {

// The first `n_ordered` positions of an axis are in order. Along those, values may not fall if
// `direction` is 1, or rise if it is -1.
struct Side {
  int size, n_ordered, direction;
};
using Sides = std::vector<Side>;

bool has_rule(const Sides& sides);

// The nearest such table by weighted squares if one axis has a rule, and a near one if more do.
// Weights are positive.
void make_monotonic(const Sides& sides, const std::vector<double>& weights,
                    std::vector<double>& values);

}  // namespace awe
