// Estimates held-out rows from the counts of their nodes, under several supports at once.
#pragma once

#include <algorithm>
#include <numeric>

#include "prediction/additive.hpp"
#include "prediction/average.hpp"

namespace awe {

// s(n) of each support at even steps of n, up to the size where all of them reach 1.
class SupportTable {
 public:
  // `unit` is the weight of one observation.
  SupportTable(const std::vector<Support>& supports, double unit)
      : n_supports_(supports.size()), steps_per_weight_(kStepsAnObservation / unit) {
    double largest = 0;
    for (const Support& support : supports) largest = std::max(largest, support.n_max_classify);
    last_step_ = static_cast<size_t>(std::min(largest * steps_per_weight_, kMostSteps)) + 1;
    values_.reserve((last_step_ + 1) * n_supports_);
    for (size_t step = 0; step <= last_step_; ++step) {
      for (const Support& support : supports) values_.push_back(support(step / steps_per_weight_));
    }
  }

  size_t n_supports() const { return n_supports_; }
  size_t last_step() const { return last_step_; }
  size_t step_of(double size) const {
    return std::min<double>(std::max(size * steps_per_weight_ + 0.5, 0.0), last_step_);
  }
  // A value for each support.
  const double* at(size_t step) const { return &values_[step * n_supports_]; }

 private:
  static constexpr double kStepsAnObservation = 4;  // weighted rows give sizes between whole ones
  static constexpr double kMostSteps = 1e5;         // bounds the memory, whatever the supports

  size_t n_supports_;
  double steps_per_weight_;
  size_t last_step_;
  std::vector<double> values_;
};

// Adds up the branches' estimates for a block of judges.
class HeldOutVotes {
 public:
  HeldOutVotes(const SupportTable& table, Targets targets, size_t n_judges)
      : table_(table),
        n_sums_(targets.n_sums()),
        n_sizes_(std::max(targets.n_classes, 1)),
        width_(n_outputs(targets.n_classes)),
        first_(first_output(targets.n_classes)),
        sums_(n_judges * width_ * table.n_supports()),
        shares_(table.n_supports()),
        tops_(n_judges) {}

  // Walks up one branch from the `node` where a judge ends. Each node gives its mean, without the
  // judge's sums, the support that it has beyond the node below. False if none had other rows.
  bool add(size_t judge, const double* judge_sums, uint32_t node, const double* node_sums,
           const uint32_t* parents) {
    const size_t n_supports = table_.n_supports();
    const double judge_size = size_of(judge_sums);
    double* __restrict estimates = &sums_[judge * width_ * n_supports];
    double* __restrict shares = shares_.data();
    const double* below = table_.at(0);
    for (;; node = parents[node]) {
      const double* sums = node_sums + node * n_sums_;
      const double size = size_of(sums) - judge_size;
      const size_t step = table_.step_of(size);
      if (step > 0) {
        const double* trusted = table_.at(step);
        const double inverse = 1 / size;
        for (size_t g = 0; g < n_supports; ++g) shares[g] = (trusted[g] - below[g]) * inverse;
        for (size_t k = 0; k < width_; ++k) {
          const double rest = sums[first_ + k] - judge_sums[first_ + k];
          if (width_ > 1 && rest == 0) continue;
          for (size_t g = 0; g < n_supports; ++g) estimates[k * n_supports + g] += shares[g] * rest;
        }
        below = trusted;
      }
      if (node == 0 || step == table_.last_step()) break;
    }
    tops_[judge] = below;
    return below != table_.at(0);
  }

  // The sum of the estimates of output k, for a judge that has some.
  double total(size_t judge, size_t support, size_t k) const {
    return sums_[(judge * width_ + k) * table_.n_supports() + support] / tops_[judge][support];
  }

 private:
  double size_of(const double* sums) const { return std::accumulate(sums, sums + n_sizes_, 0.0); }

  const SupportTable& table_;
  size_t n_sums_, n_sizes_;          // a node's size is the total of its first n_sizes_ sums
  size_t width_, first_;             // the sums that are outputs
  std::vector<double> sums_;         // (judges, outputs, supports)
  std::vector<double> shares_;       // scratch, for each support
  std::vector<const double*> tops_;  // the supports at the top of each judge's walk
};

}  // namespace awe
