// Exact Shapley values of trees. A feature that is not known sends a row down both sides of a
// split, in the shares that the training rows went (Lundberg et al., 2020).
//
// Let each feature be known with chance t. A tree's mean worth is then a polynomial in those
// chances, and a feature's Shapley value is the integral, for t from 0 to 1, of the derivative by
// its own (Owen, 1972). Gaussian quadrature gives that integral exactly from a few values of t.
//
// A row that reaches a split goes on to a side with the chance `ratio + known * pull`:
// - `ratio` is the side's share of the split's training rows;
// - `known` is the chance that the feature is known, given that the row got so far;
// - `pull` is 1 - ratio if the row meets the side's condition, and -ratio if not. It is 0 where
//   the row fails an earlier condition on the feature, which then cannot be known.
// Only `known` depends on t, and only `pull` on the row. A pass down a tree finds the chance of
// reaching each split, and a pass up finds its sides' worths, and so every derivative.
#pragma once

#include <functional>

#include "prediction/additive.hpp"

namespace awe {

// Points in (0, 1), with weights that sum to 1.
struct Quadrature {
  std::vector<double> points, weights;
};

class Shapley {
 public:
  // Keeps a reference to the trees. `gauss_legendre(n)` gives that rule with n points.
  Shapley(const Additive& trees, const std::function<Quadrature(size_t)>& gauss_legendre);

  const Additive& trees() const { return trees_; }

  // Writes (rows, features, outputs).
  void explain(CodeMatrix codes, double* values, const Workers& workers) const;

 private:
  // One side of a split above, which is known by its depth. Depth 0 stands for all rows.
  struct Above {
    uint32_t depth, side;
  };
  struct Split {
    Link left;
    uint32_t node;
    Above parent;
    Above earlier;     // the nearest on the same feature
    double share;      // the product of the ratios on this feature, down to that one
    double ratios[2];  // each side's rows over the split's
    bool is_leaf[2];
  };
  template <class Count>
  class Pass;

  const Additive& trees_;
  std::vector<Split> splits_;  // depth first
  size_t depth_ = 0;
  Quadrature rule_;
};

}  // namespace awe
