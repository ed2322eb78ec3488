// What boosting minimizes. A new loss is a subclass in a header of this folder, and a line in
// `bind_losses`. Each call covers many rows, so a loss's loops stay inlined and vectorized.
#pragma once

#include <algorithm>
#include <limits>

#include "core/lattice.hpp"
#include "losses/lane_pass.hpp"
#include "trees/training_rows.hpp"

namespace awe {

// The target of the training rows. Numbers are standardized, so that floats suffice:
// number = centre + deviation * value.
struct TrainingTargets {
  const float* values;   // numbers, or class indices
  const float* weights;  // in observations
  size_t n_rows;
  double centre, deviation;
};

inline TrainingTargets targets_of(const TrainingRows& rows) {
  return {rows.facts().tempered_values.data(), rows.facts().observations.data(), rows.n_training(),
          rows.scale().centre, rows.scale().deviation};
}

// The scores of a model with no rounds. A loss works on scores in units of its choice, and the
// model's output is offset + unit * score.
struct Start {
  std::vector<double> scores;  // one for each output
  double offset = 0, unit = 1;
};

// A booster's rows as they stand.
struct ScoredRows {
  const float* targets;  // as in TrainingTargets
  const float* weights;  // in observations; 0 where held out
  const float* scores;   // (rows, outputs)
  size_t n_rows;
};

// What the training rows of each node add up to.
struct NodeSums {
  std::vector<double> gradients, hessians;  // (nodes, outputs)
  std::vector<double> sizes;                // in observations
};

// A round's conditions, before its steps are known.
struct GrownBranch {
  const Lattice& lattice;
  const uint32_t* ends;  // the deepest node that each row meets
  const NodeSums& sums;
};

class Loss {
 public:
  virtual ~Loss() = default;

  // Whether it can learn a target of so many classes; 0 stands for numbers, as in Targets.
  virtual bool suits(int n_classes) const = 0;
  // Scores for each row. If there are several, a row's target is the index of one of them.
  virtual size_t n_outputs() const { return 1; }

  virtual Start start(const TrainingTargets& targets) const = 0;

  // Writes rows [begin, end) of two arrays (rows, outputs), times the rows' weights. Gradients
  // point downhill. A row whose Hessians are 0 has no part in picking conditions.
  virtual void gradients(const ScoredRows& rows, size_t begin, size_t end, float* gradients,
                         float* hessians) const = 0;

  // The summed loss of the `judges`. `weights` has an entry for every row, and stands in for
  // theirs.
  virtual double value(const ScoredRows& rows, const std::vector<uint32_t>& judges,
                       const double* weights) const = 0;

  // The same derivatives for a table model, which sums them as it goes.
  virtual void pass(const LanePass& pass) const = 0;
  // Whether that pass keeps exp(score) for each row, so that a step costs it one multiplication.
  virtual bool exponential_states() const { return false; }
  // How far gradients scatter, in Hessians, where the mean loss is this. It scales every gain.
  virtual double dispersion(double /*mean_loss*/) const { return 1; }

  // The step (nodes, outputs) of every node, before the learning rate: inner nodes need theirs for
  // explanations. This is Newton's. A loss with no curvature overrides it to refit from the rows.
  virtual std::vector<double> steps(const ScoredRows&, const GrownBranch& branch, double l2) const {
    constexpr double kTinyCurvature = 1e-9;  // keeps a node with no rows from dividing by 0
    const NodeSums& sums = branch.sums;
    const double limit = step_limit();
    std::vector<double> steps(sums.gradients.size());
    for (size_t cell = 0; cell < steps.size(); ++cell) {
      const double step = sums.gradients[cell] / (sums.hessians[cell] + l2 + kTinyCurvature);
      steps[cell] = std::clamp(step, -limit, limit);
    }
    return steps;
  }

 protected:
  virtual double step_limit() const { return std::numeric_limits<double>::infinity(); }
};

}  // namespace awe
