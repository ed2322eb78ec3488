// Splits a table into its means over groups of cells, and what is left.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace awe {

// A way to group a table's cells, such as by their place on one axis.
struct Margin {
  std::vector<uint32_t> groups;  // of each cell
  std::vector<double> means;     // (groups, width), starting at 0
};

// Moves weighted means out of `values` (cells, width) and into each margin in turn. One margin's
// means disturb another's, a little less in each round.
void take_means(const std::vector<double>& weights, size_t width, int n_rounds, double* values,
                std::vector<Margin>& margins);

}  // namespace awe
