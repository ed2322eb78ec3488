// Gives the nodes of counted branches the values that make their sum an average.
#pragma once

#include <cmath>

#include "prediction/additive.hpp"

namespace awe {

// Where a node's outputs start among its sums: the second class, all classes, or the sum.
inline size_t first_output(int n_classes) { return n_classes == 0 || n_classes == 2 ? 1 : 0; }

// The share of a node's evidence that is trusted: s(n) of the published method.
struct Support {
  double n_max_classify;
  double noise_exponent;

  double operator()(double n) const {
    if (n >= n_max_classify) return 1;
    const double share = std::max(n, 0.0) / n_max_classify;
    if (noise_exponent == 1) return share;
    return noise_exponent == 0.5 ? std::sqrt(share) : std::pow(share, noise_exponent);
  }
};

// Each branch gets an equal flow, and a node passes on s(child) / s(node) of what it gets. So a
// node's flow is the same for every row that meets it, and can be folded into its value.
Additive average(std::shared_ptr<const Lattice> lattice, Support support);

}  // namespace awe
