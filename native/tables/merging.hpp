// The order in which a table's neighbouring slices are best joined.
#pragma once

#include "tables/isotonic.hpp"

namespace awe {

// The slice at `position` of an axis joins the one before it.
struct Join {
  int axis, position;
  double cost;     // the weighted squares by which values move to their new mean
  size_t n_cells;  // that the table then has
};

// Every join until each axis has two slices, always the cheapest for each cell saved (Ward's
// method); then one, of axis -1, that leaves a constant and so no table. The ordered part of an
// axis never joins the rest. `values` is (cells, width), weights are positive, and no side is
// below 2.
std::vector<Join> order_joins(const Sides& sides, size_t width, std::vector<double> weights,
                              std::vector<double> values);

}  // namespace awe
