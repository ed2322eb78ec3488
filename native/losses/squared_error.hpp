// Squared error, whose score is the standardized number itself.
#pragma once

#include "core/vectors.hpp"
#include "losses/loss.hpp"

namespace awe {

class SquaredError final : public Loss {
 public:
  bool suits(int n_classes) const override { return n_classes == 0; }

  Start start(const TrainingTargets& targets) const override {
    return {{0.0}, targets.centre, targets.deviation};
  }

  void gradients(const ScoredRows& rows, size_t begin, size_t end, float* __restrict gradients,
                 float* __restrict hessians) const override {
    vectorized([=] {
      for (size_t row = begin; row < end; ++row) {
        gradients[row] = rows.weights[row] * (rows.targets[row] - rows.scores[row]);
        hessians[row] = rows.weights[row];
      }
    });
  }

  void pass(const LanePass& pass) const override {
    pass_one_output<false>(
        pass, [](const Lanes& score, float target) { return Slopes{target - score, 1}; });
  }

  double dispersion(double mean_loss) const override { return mean_loss; }

  double value(const ScoredRows& rows, const std::vector<uint32_t>& judges,
               const double* weights) const override {
    double total = 0;
    for (uint32_t row : judges) {
      const float error = rows.targets[row] - rows.scores[row];
      total += weights[row] * (error * error);
    }
    return total;
  }
};

}  // namespace awe
