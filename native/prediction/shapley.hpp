// Exact Shapley values of trees. A feature that is not known sends a row down both sides of a
// split, in the shares that the training rows went (Lundberg et al., 2020).
//
// A node's term then counts with a product over the features on its path: 1 or 0 for a known one,
// by whether the row meets its conditions, and its share z of the rows for any other. If each is
// known with chance t, that is a polynomial in t, and a Shapley value is the integral from 0 to 1
// of what knowing the feature adds (Owen, 1972). Gaussian quadrature gives that integral exactly
// from a few values of t, and one pass down and up a tree serves all its nodes and features.
#pragma once

#include "prediction/additive.hpp"

namespace awe {

// Points in (0, 1), with weights that sum to 1.
struct Quadrature {
  std::vector<double> points, weights;
};

class Shapley {
 public:
  // Keeps a reference to the trees.
  explicit Shapley(const Additive& trees);

  // The Gauss-Legendre points that make the values exact.
  size_t n_points() const { return most_features_ / 2 + most_features_ % 2; }

  // Writes (rows, features, outputs).
  void explain(CodeMatrix codes, const Quadrature& rule, double* values,
               const Workers& workers) const;

 private:
  // One side of a split above, which is known by its depth. Depth 0 stands for all rows.
  struct Above {
    uint32_t depth, side;
  };
  struct Split {
    Link left;
    Above parent;
    Above earlier;     // the nearest on the same feature
    double share;      // the product of the ratios on this feature, down to that one
    double ratios[2];  // each side's rows over the split's
  };
  template <class Quad>
  class Pass;

  const Additive& trees_;
  std::vector<Split> splits_;  // depth first
  size_t depth_ = 0, most_features_ = 1;
};

}  // namespace awe
