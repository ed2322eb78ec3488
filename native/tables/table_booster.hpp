// Boosts a set of tables in eight folds at once. Which tables there are is the caller's choice.
#pragma once

#include <map>

#include "tables/grids.hpp"
#include "tables/lane_rows.hpp"
#include "tables/stepper.hpp"

namespace awe {

class TableBooster {
 public:
  // `judges` are rows, in increasing order, and `weights` theirs.
  TableBooster(LaneRows rows, std::vector<uint32_t> judges, std::vector<double> weights);

  const LaneRows& rows() const { return rows_; }

  // The evidence for each of these tables in each lane, from the last `n_rows`. Nothing changes.
  std::vector<Lanes> probe(const Grids& grids, const std::vector<Sides>& sides, size_t n_rows,
                           StepSettings settings, const Workers& workers);
  // Adds tables of zeros, and returns their numbers. Each steps only where its `lanes` are 1.
  std::vector<int> add(const Grids& grids, const std::vector<Sides>& sides,
                       const std::vector<Lanes>& lanes, const Workers& workers);
  void drop(int term);
  void set_values(int term, const Lanes* values);
  // Adds to the intercept (outputs).
  void shift(const Lanes* values);
  const std::vector<Lanes>& intercept() const { return intercept_; }

  // Steps every table in turn, and then some again, while any has strong evidence.
  void sweep(StepSettings settings, const Workers& workers);
  // Remembers the values of all tables, or goes back to them.
  void mark();
  void rewind();

  // The judges' mean loss, as it is or as it would be without some tables.
  double loss(const Workers& workers);
  double loss_without(const std::vector<int>& terms, const Workers& workers);
  float dispersion(const Workers& workers);
  // Their scores (judges, outputs), in the loss's units.
  const std::vector<float>& held_out_scores(const Workers& workers);
  // (cells + 1, outputs), likewise.
  const std::vector<Lanes>& values(int term) const { return terms_.at(term).values; }
  // The Hessians (cells + 1) of a table's rows, summed over outputs.
  std::vector<double> curvatures(int term, const Workers& workers);

 private:
  struct Term : LaneTable {
    Sides sides;
    Lanes lanes;
    std::vector<Lanes> marked;
    float evidence = 0;  // at its last visit
  };

  void visit(Term& term, const StepSettings& settings, const Workers& workers);
  void refresh(const Workers& workers);
  void take_out(const Term& term, std::vector<float>& scores) const;
  double mean_loss(const std::vector<float>& scores) const;

  LaneRows rows_;
  std::map<int, Term> terms_;
  int n_added_ = 0;
  std::vector<Lanes> intercept_;
  bool is_stale_ = true;           // whether the tables changed behind the rows' back
  std::vector<Stepper> steppers_;  // one for each thread
  std::vector<Lanes> step_;

  std::vector<uint32_t> judges_, judge_numbers_;
  std::vector<float> judges_targets_;
  std::vector<double> judges_shares_;
  // Kept until a table steps.
  std::vector<float> judges_scores_;
  double loss_ = -1;
};

}  // namespace awe
