// Boosted lattices: each round grows a branch on gradients, and the score is their sum.
#pragma once

#include "boosting/monotonic.hpp"
#include "prediction/additive.hpp"
#include "trees/grower.hpp"

namespace awe {

struct BoostSettings {
  SplitSettings split;  // split.monotonic holds the guarantees
  double learning_rate;
  double subsample;         // the share of rows that picks a round's conditions
  size_t max_rows;          // and the most
  size_t max_nodes;         // in one round
  uint32_t n_folds;         // 0 holds no rows out
  uint32_t n_members;       // member i holds out fold i; the model is their mean
  std::vector<int> advice;  // +1, -1 or 0 for each feature; may be empty
  double advice_strength, advice_margin;
};

struct BoostedLattice {
  Additive additive;
  std::vector<uint32_t> rounds;       // of each branch
  std::vector<Violation> violations;  // `node` is the left child of the split
};

class Booster {
 public:
  // `judging_weights` has each row's weight in the held-out loss, and 0 for a row that never
  // counts.
  Booster(std::shared_ptr<const TrainingRows> rows, BoostSettings settings,
          std::vector<double> judging_weights, const Workers& workers);

  // Grows more rounds, and returns the mean held-out loss after each.
  std::vector<double> advance(size_t n_rounds, const Workers& workers);
  size_t n_nodes() const;
  BoostedLattice finish(size_t n_rounds) const;

  // The scores (judges, outputs) after n_rounds of these rows, in the members that held them out.
  std::vector<double> held_out_scores(size_t n_rounds, const std::vector<uint32_t>& judges) const;
  const TrainingRows& rows() const { return *rows_; }

 private:
  struct Round {
    Lattice lattice;            // its conditions may be on ranks
    std::vector<double> steps;  // (nodes, outputs), with the learning rate
    std::vector<Violation> violations;
  };
  struct Member {
    std::vector<float> weights;  // in observations; 0 where held out
    std::vector<uint32_t> held_out;
    std::vector<float> scores, gradients, hessians;  // (rows, outputs); gradients point downhill
    std::vector<uint32_t> ends;
    std::vector<Item> items;
    std::vector<Round> rounds;
  };

  void update_gradients(Member& member, size_t begin, size_t end) const;
  void sample_items(Member& member, uint64_t seed) const;
  std::vector<double> count_round(Member& member, Lattice& branch, const Workers& workers) const;
  void constrain(Round& round, const std::vector<double>& sizes) const;
  void grow_round(Member& member, const Candidates& candidates, uint64_t seed,
                  const Workers& workers) const;
  double held_out_loss(const Member& member) const;

  std::shared_ptr<const TrainingRows> rows_;
  BoostSettings settings_;
  std::vector<double> judging_weights_;
  SplitColumns columns_;
  int n_classes_;
  size_t width_;
  std::vector<double> base_;
  const std::vector<float>& targets_;  // numbers are standardized, so that floats suffice
  // Each row's weight over its tempered weight. A heavy row counts in full in the steps.
  std::vector<float> emphasis_;
  std::vector<Member> members_;
};

}  // namespace awe
