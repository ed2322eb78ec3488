// Grows a branch: each combination splits in two on one feature.
#pragma once

#include "core/lattice.hpp"
#include "trees/split.hpp"
#include "trees/split_columns.hpp"

namespace awe {

// Grows the conditions of one branch, with no sums yet, and reorders `items`. Item weights must be
// positive. `gradients` (rows, classes) is for Channels::kDense alone. If `merits` is given,
// which takes one thread, each split adds to its column's what it gained beyond chance.
Lattice grow_branch(const Candidates& candidates, std::vector<Item>& items, Channels channels,
                    const float* gradients, const SplitSettings& settings, size_t max_nodes,
                    uint64_t seed, const Workers& workers, std::vector<double>* merits = nullptr);

}  // namespace awe
