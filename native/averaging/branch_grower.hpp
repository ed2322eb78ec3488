// Threshold lattices: branches grown on part of the rows, counted on all, and averaged.
#pragma once

#include "prediction/average.hpp"
#include "trees/grower.hpp"

namespace awe {

class BranchGrower {
 public:
  // Each branch picks its conditions without one of n_folds. The `judges` are rows, each of which
  // is scored by the branches that it did not shape.
  BranchGrower(std::shared_ptr<const TrainingRows> rows, std::vector<uint32_t> judges,
               uint32_t n_folds, const Workers& workers);

  // Each new branch picks its conditions from at most max_rows rows. With n_shortlisted above 0,
  // it tries only so many columns: the best of the earlier such branches without the same fold.
  void grow(size_t n_branches, const SplitSettings& settings, size_t max_rows, size_t max_nodes,
            size_t n_shortlisted, const Workers& workers);

  size_t n_judges() const { return judges_.size(); }
  size_t n_branches() const { return branches_.size(); }
  const TrainingRows& rows() const { return *rows_; }

  // Adds up the estimates (supports, judges, outputs) of the chosen branches, and how many gave
  // one (judges). No estimate includes the counts of the judge, its copies or its group.
  void validate(const std::vector<size_t>& chosen, const std::vector<Support>& supports,
                double* estimates, double* n_votes, const Workers& workers) const;

  Lattice join(const std::vector<size_t>& chosen) const;

 private:
  struct Branch {
    Lattice lattice;             // its conditions may be on ranks
    std::vector<double> merits;  // of each column, if the branch took part in shortlisting
    std::vector<uint32_t> parents;
    std::vector<uint32_t> ends;           // of the judges, or kUsed
    std::vector<double> sums_for_judges;  // with groups: the nodes' sums without the fold
  };
  static constexpr uint32_t kUsed = UINT32_MAX;

  Candidates candidates(size_t learner, size_t n_shortlisted) const;
  std::vector<Item> sample_items(size_t index, size_t max_rows, uint64_t deal, uint32_t fold) const;
  void count(Branch& branch, uint64_t deal, uint32_t fold, const Workers& workers) const;

  std::shared_ptr<const TrainingRows> rows_;
  std::vector<uint32_t> judges_;
  uint32_t n_folds_;
  SplitColumns columns_;
  std::vector<Code> judges_codes_;
  std::vector<double> judges_sums_;  // (judges, sums), with their copies
  std::vector<Branch> branches_;
};

}  // namespace awe
