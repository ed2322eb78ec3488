// Boosted lattices: each round grows a branch on gradients, and the score is their sum.
#pragma once

#include "boosting/monotonic.hpp"
#include "losses/loss.hpp"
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
  // The loss must suit the rows. `judging_weights` has each row's weight in the held-out loss, and
  // 0 for a row that never counts.
  Booster(std::shared_ptr<const TrainingRows> rows, std::shared_ptr<const Loss> loss,
          BoostSettings settings, std::vector<double> judging_weights, const Workers& workers);

  // Grows more rounds, and returns the mean held-out loss after each.
  std::vector<double> advance(size_t n_rounds, const Workers& workers);
  size_t n_nodes() const;
  size_t n_outputs() const { return width_; }
  BoostedLattice finish(size_t n_rounds) const;

  // The scores (judges, outputs) after n_rounds of these rows, in the members that held them out.
  std::vector<double> held_out_scores(size_t n_rounds, const std::vector<uint32_t>& judges) const;
  const TrainingRows& rows() const { return *rows_; }

 private:
  struct Round {
    Lattice lattice;            // its conditions may be on ranks
    std::vector<double> steps;  // (nodes, outputs), in the model's units, with the learning rate
    std::vector<Violation> violations;
  };
  struct Member {
    std::vector<float> weights;  // in observations; 0 where held out
    std::vector<uint32_t> held_out;
    std::vector<float> scores, gradients, hessians;  // (rows, outputs), in the loss's units
    std::vector<uint32_t> ends;                      // in the latest round
    std::vector<Item> items;
    std::vector<Round> rounds;
  };

  Member make_member(uint32_t fold) const;
  ScoredRows scored_rows(const Member& member) const;
  double output_of(double score) const { return start_.offset + score * start_.unit; }

  // A round, and then its stages in order.
  Round grow_round(Member& member, const Candidates& candidates, uint64_t seed,
                   const Workers& workers) const;
  void sample_items(Member& member, uint64_t seed) const;
  std::vector<double> sum_rows(Member& member, const Lattice& branch, const Workers& workers) const;
  NodeSums count_round(Member& member, Lattice& branch, const Workers& workers) const;
  void choose_steps(const Member& member, const NodeSums& sums, Round& round) const;
  std::vector<OrderedNode> ordered_tree(const Lattice& branch, const std::vector<double>& sizes,
                                        const std::vector<int>& directions) const;
  void take_steps(Member& member, const std::vector<double>& steps, const Workers& workers) const;

  std::shared_ptr<const TrainingRows> rows_;
  std::shared_ptr<const Loss> loss_;
  BoostSettings settings_;
  std::vector<double> judging_weights_;
  SplitColumns columns_;
  size_t width_;  // the loss's outputs
  Start start_;
  // Each row's weight over its tempered weight. A heavy row counts in full in the steps.
  std::vector<float> emphasis_;
  std::vector<Member> members_;
};

}  // namespace awe
