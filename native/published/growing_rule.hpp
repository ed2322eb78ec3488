// The published rule for growing: a child for each value of each kept feature.
#pragma once

#include <stdexcept>
#include <string>

#include "core/lattice.hpp"
#include "core/workers.hpp"

namespace awe {

struct PublishedGrowth {
  int max_fully_connected_depth;
  int max_depth;
  int features_per_node;
  int n_min_to_add_leaf;
  double node_split_fraction;  // 1 ranks every candidate
  uint64_t seed;
  size_t max_links;
};

// Its message is the depth of the children that did not fit.
struct LatticeTooLarge : std::runtime_error {
  explicit LatticeTooLarge(int depth) : std::runtime_error(std::to_string(depth)) {}
};

Lattice grow_published(CodeMatrix codes, const Shapes& shapes, Targets targets,
                       const PublishedGrowth& growth, const Workers& workers);

}  // namespace awe
