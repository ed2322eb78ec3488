// A table's step, from the sums of derivatives in its cells.
#pragma once

#include "losses/lane_pass.hpp"
#include "tables/isotonic.hpp"

namespace awe {

struct StepSettings {
  float rate;
  int n_steps;  // taken from the same sums
  float l2;     // added to a block's curvature
  // The weight of the row that a usual observation is part of. One heavy row is not yet a spike.
  float row_weight;
  // Gains are measured in multiples of this: see Loss::dispersion.
  float dispersion = 1;

  // The share of the way to a fixed aim that all the steps cover.
  float whole_rate() const {
    float left = 1;
    for (int taken = 0; taken < n_steps; ++taken) left *= 1 - rate;
    return 1 - left;
  }
};

// Holds scratch space, so each thread needs its own.
class Stepper {
 public:
  // Writes one output's step, and returns its evidence: about twice the log-likelihood that there
  // is to gain. A cell's entries are `stride` apart. `values` are the table's so far; a probe has
  // neither those nor a `step`. A table with one side and no order has levels, each with its own
  // step. Any other averages over all ways to cut it, and then treats its cells as levels, for the
  // spikes that cuts are slow to draw.
  Lanes step(const Sides& sides, size_t stride, const Slopes* sums, const Lanes* values,
             const StepSettings& settings, Lanes* step);

 private:
  template <size_t kOrder>
  Lanes step_by_cuts(const int* sizes, const StepSettings& settings);
  Lanes step_by_levels(float rate, float least_penalty, float dispersion);
  Lanes step_freely(const Sides& sides, const StepSettings& settings);
  Lanes step_alone(size_t first, const StepSettings& settings);
  Lanes step_outliers(const StepSettings& settings);
  Lanes obey_rules(const Sides& sides, const Slopes* sums);

  // An entry for each cell.
  std::vector<Lanes> gradients_, hessians_, values_, step_, penalized_, prefix_, spread_;
  // For each cut; `inverses_` for each of its blocks.
  std::vector<Lanes> priors_, weights_, inverses_;
};

}  // namespace awe
