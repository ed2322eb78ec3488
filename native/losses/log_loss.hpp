// Log loss: of two classes on one log-odds, and of more on the softmax of a score for each.
#pragma once

#include <cmath>
#include <memory>

#include "core/vectors.hpp"
#include "losses/fast_exp.hpp"
#include "losses/loss.hpp"

namespace awe {

class LogLoss : public Loss {
 public:
  bool suits(int n_classes) const override { return n_classes == n_classes_; }
  bool exponential_states() const override { return true; }

 protected:
  explicit LogLoss(int n_classes) : n_classes_(n_classes) {}

  // A node of confident mistakes has almost no curvature, and its Newton step no bound.
  static constexpr double kLongestStep = 10;  // in log-odds
  double step_limit() const override { return kLongestStep; }

  template <class Number>
  static Number curvature(const Number& p) {
    using std::max;
    constexpr float kLeastCurvature = 1e-7f;  // a float rounds p to 1, which would leave none
    return max(p * (1 - p), Number(kLeastCurvature));
  }

  std::vector<double> log_counts(const TrainingTargets& targets) const {
    constexpr double kLeastCount = 1e-3;  // gives a class with no weight a finite start
    std::vector<double> counts(n_classes_);
    for (size_t row = 0; row < targets.n_rows; ++row) {
      counts[static_cast<size_t>(targets.values[row])] += targets.weights[row];
    }
    for (double& count : counts) count = std::log(std::max(count, kLeastCount));
    return counts;
  }

  int n_classes_;
};

class BinaryLogLoss final : public LogLoss {
 public:
  BinaryLogLoss() : LogLoss(2) {}

  Start start(const TrainingTargets& targets) const override {
    const std::vector<double> logs = log_counts(targets);
    return {{logs[1] - logs[0]}};
  }

  void gradients(const ScoredRows& rows, size_t begin, size_t end, float* __restrict gradients,
                 float* __restrict hessians) const override {
    vectorized([=] {
      for (size_t row = begin; row < end; ++row) {
        const float p = 1 / (1 + fast_exp(-rows.scores[row]));
        gradients[row] = rows.weights[row] * (rows.targets[row] - p);
        hessians[row] = rows.weights[row] * curvature(p);
      }
    });
  }

  void pass(const LanePass& pass) const override {
    pass_one_output<true>(pass, [](const Lanes& odds, float target) {
      const Lanes p = odds / (1 + odds);
      return Slopes{target - p, curvature(p)};
    });
  }

  double value(const ScoredRows& rows, const std::vector<uint32_t>& judges,
               const double* weights) const override {
    std::vector<float> losses(judges.size());
    for (size_t i = 0; i < judges.size(); ++i) {
      losses[i] = (1 - 2 * rows.targets[judges[i]]) * rows.scores[judges[i]];
    }
    vectorized([&] {
      for (float& loss : losses) loss = fast_log(1 + fast_exp(loss));
    });
    double total = 0;
    for (size_t i = 0; i < judges.size(); ++i) total += weights[judges[i]] * losses[i];
    return total;
  }
};

class MulticlassLogLoss final : public LogLoss {
 public:
  explicit MulticlassLogLoss(int n_classes) : LogLoss(n_classes) {}

  size_t n_outputs() const override { return n_classes_; }

  Start start(const TrainingTargets& targets) const override {
    std::vector<double> logs = log_counts(targets);
    double mean = 0;
    for (double log_count : logs) mean += log_count / n_classes_;
    for (double& log_count : logs) log_count -= mean;
    return {logs};
  }

  void gradients(const ScoredRows& rows, size_t begin, size_t end, float* __restrict gradients,
                 float* __restrict hessians) const override {
    const size_t width = n_classes_;
    vectorized([=] {
      for (size_t row = begin; row < end; ++row) {
        float *gradient = gradients + row * width, *hessian = hessians + row * width;
        const float weight = rows.weights[row];
        const float inverse = 1 / exponentiate(rows.scores + row * width, width, gradient);
        for (size_t k = 0; k < width; ++k) {
          const float p = gradient[k] * inverse;
          gradient[k] = -weight * p;
          hessian[k] = weight * curvature(p);
        }
        gradient[static_cast<int>(rows.targets[row])] += weight;
      }
    });
  }

  // A row's states are left as its probabilities, so they never grow out of range.
  void pass(const LanePass& given) const override {
    vectorized([&] {
      const LanePass pass = given;
      const size_t width = n_classes_;
      for (size_t row = 0; row < pass.n_rows; ++row) {
        Lanes* states = pass.states + row * width;
        const Lanes* moves = pass.moves + pass.moved[row] * width;
        Lanes total = 0;
        for (size_t k = 0; k < width; ++k) total += states[k] * moves[k];
        const Lanes inverse = 1 / total, weight = pass.weight(row);
        Slopes* sums = pass.sums_of(row, width);
        for (size_t k = 0; k < width; ++k) {
          const Lanes p = max(states[k] * moves[k] * inverse, kLeastState);
          states[k] = p;
          sums[k].gradient -= weight * p;
          sums[k].hessian += weight * curvature(p);
        }
        sums[static_cast<int>(pass.targets[row])].gradient += weight;
      }
    });
  }

  double value(const ScoredRows& rows, const std::vector<uint32_t>& judges,
               const double* weights) const override {
    const size_t width = n_classes_;
    std::vector<float> terms(width);
    double total = 0;
    for (uint32_t row : judges) {
      const float sum = exponentiate(rows.scores + row * width, width, terms.data());
      total += weights[row] * std::log(sum / terms[static_cast<int>(rows.targets[row])]);
    }
    return total;
  }

 private:
  // Writes exp(score - the largest score), and returns their sum.
  static float exponentiate(const float* scores, size_t width, float* __restrict out) {
    const float largest = *std::max_element(scores, scores + width);
    for (size_t k = 0; k < width; ++k) out[k] = fast_exp(scores[k] - largest);
    float total = 0;
    for (size_t k = 0; k < width; ++k) total += out[k];
    return total;
  }
};

inline std::shared_ptr<LogLoss> make_log_loss(int n_classes) {
  if (n_classes == 2) return std::make_shared<BinaryLogLoss>();
  return std::make_shared<MulticlassLogLoss>(n_classes);
}

}  // namespace awe
