// The columns that conditions are picked from: the features, then ranks of many-level ones.
#pragma once

#include "core/lattice.hpp"
#include "trees/training_rows.hpp"

namespace awe {

// What one branch may split on.
struct Candidates {
  CodeMatrix codes;
  const Shapes& shapes;
  std::vector<uint16_t> columns;
  int n_classes;

  // Of any one column.
  size_t most_codes() const {
    int most = 1;
    for (uint16_t column : columns) most = std::max(most, shapes[column].n_codes);
    return most;
  }
};

// Learners take the folds of each deal in turn. Each ranks levels without its fold, so the rows
// that judge it stay held out.
class SplitColumns {
 public:
  SplitColumns(const TrainingRows& rows, uint32_t n_learners, uint32_t n_folds,
               const Workers& workers);

  bool has_ranks() const { return !ranked_.empty(); }
  CodeMatrix codes() const;
  const Shapes& shapes() const { return shapes_; }
  Candidates candidates(size_t learner) const;
  uint16_t feature_of(size_t column) const;

  // Turns each threshold on ranks into the set of levels that it stands for. False if it had none.
  bool spell_out(Lattice& lattice) const;

 private:
  struct Ranked {
    uint16_t feature;
    size_t learner;
    std::vector<Code> rank_of_level;
  };

  const TrainingRows& rows_;
  Shapes shapes_;
  std::vector<Ranked> ranked_;
  std::vector<Code> widened_codes_;
};

}  // namespace awe
