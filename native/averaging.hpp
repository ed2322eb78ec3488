// Threshold lattices: branches grown on part of the rows, counted on all, and averaged.
#pragma once

#include <cmath>

#include "additive.hpp"
#include "branch_growing.hpp"

namespace awe {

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

class BranchGrower {
 public:
  // The first n_validation rows, a random sample, are scored by the branches that they did not
  // shape.
  BranchGrower(std::shared_ptr<const DistinctRows> rows, size_t n_validation)
      : rows_(std::move(rows)), n_validation_(std::min(n_validation, rows_->size())) {}

  // Each new branch picks its conditions from at most max_rows rows, and without one of n_folds.
  // With n_shortlisted above 0, it tries only so many features: the best of the earlier such
  // branches without the same fold. Those folds never change, so held-out rows pick no feature.
  void grow(size_t n_branches, const SplitSettings& settings, uint32_t n_folds, size_t max_rows,
            size_t max_nodes, size_t n_shortlisted, const Workers& workers);

  size_t n_validation() const { return n_validation_; }
  size_t n_branches() const { return branches_.size(); }
  const DistinctRows& rows() const { return *rows_; }

  // Adds up the estimates (supports, rows, outputs) of the chosen branches, with each row's own
  // count taken out, and how many branches gave one (rows).
  void validate(const std::vector<size_t>& chosen, const std::vector<Support>& supports,
                double* estimates, double* n_votes, const Workers& workers) const;

  Lattice join(const std::vector<size_t>& chosen) const;

 private:
  struct Branch {
    Lattice lattice;
    std::vector<double> merits;  // of each feature, if the branch took part in shortlisting
    std::vector<uint32_t> parents;
    std::vector<uint32_t> ends;  // of the validation rows, or kUsed
  };
  static constexpr uint32_t kUsed = UINT32_MAX;

  std::vector<uint16_t> shortlist(size_t fold, size_t n_folds, size_t length) const;

  std::shared_ptr<const DistinctRows> rows_;
  size_t n_validation_;
  std::vector<Branch> branches_;
};

}  // namespace awe
