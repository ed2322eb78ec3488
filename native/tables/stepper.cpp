#include "tables/stepper.hpp"

#include <limits>

#include "losses/fast_exp.hpp"
#include "tables/cut_grid.hpp"
#include "tables/grids.hpp"

namespace awe {
namespace {

// A cut's weight is exp(gain / this). At 2 it would be the cut's likelihood; more is smoother.
constexpr float kTemperature = 4;
// Levels are shrunk by an average over so many penalties, each this many times the last.
constexpr int kPenalties = 7;
constexpr float kPenaltyRatio = 4;
// The least of them, for a few categories, for many, and for the cells of a table that was also
// cut.
constexpr float kFewLevelsPenalty = 0.2f, kLevelPenalty = 1, kSpikePenalty = 2;
// The gain of a cell that is four standard errors out, which hardly one in 10,000 is by chance.
constexpr float kOutlierGain = 16;
// Newton's step overshoots where a class is rare, so no level aims further than this at once.
constexpr float kLongestWay = 1;
// Spikes take this share of the rate. A lone feature's take less, or they would draw interactions.
constexpr float kSpikeShare = 0.3f, kLoneSpikeShare = 0.15f;
// Beyond so many levels, the penalty is on their values and not only on each step.
constexpr size_t kFewLevels = 16;
template <class Function>
void transform(Lanes* lanes, size_t n, Function function) {
  float* numbers = numbers_of(lanes);
  for (size_t i = 0; i < n * kLanes; ++i) numbers[i] = function(numbers[i]);
}

Lanes log_of(Lanes lanes) {
  transform(&lanes, 1, fast_log);
  return lanes;
}

}  // namespace

template <size_t kOrder>
Lanes Stepper::step_by_cuts(const int* sizes, const StepSettings& settings) {
  using Cuts = CutGrid<kOrder>;
  constexpr size_t kBlocks = Cuts::kBlocks;
  const Cuts grid(sizes);
  if (grid.n_cuts == 0) return 0;
  const size_t n_cells = grid.n_cells;
  const float l2 = settings.l2, heat = kTemperature * settings.dispersion;
  priors_.resize(grid.n_cuts);
  weights_.resize(grid.n_cuts);
  inverses_.resize(grid.n_cuts * kBlocks);
  prefix_.assign(hessians_.begin(), hessians_.begin() + n_cells);
  spread_.resize(n_cells);
  Lanes *prefix = prefix_.data(), *priors = priors_.data(), *weights = weights_.data();
  Lanes *inverses = inverses_.data(), *spread = spread_.data();
  Lanes *gradients = gradients_.data(), *hessians = hessians_.data(), *step = step_.data();

  grid.template accumulate<true>(prefix);
  const Lanes inverse_of_all = 1 / (prefix[n_cells - 1] + l2);
  std::vector<Lanes> axis_priors[kOrder];
  for (size_t axis = 0; axis < kOrder; ++axis) axis_priors[axis] = grid.priors(axis, prefix);
  Lanes all_priors = 0;
  grid.for_each_cut([&](size_t cut, const size_t* thresholds, const auto& corners) {
    const auto blocks = Cuts::block_sums(prefix, corners);
#pragma GCC unroll 8
    for (size_t b = 0; b < kBlocks; ++b) inverses[cut * kBlocks + b] = 1 / (max(blocks[b], 0) + l2);
    Lanes prior = 1;
    for (size_t axis = 0; axis < kOrder; ++axis)
      prior = prior * axis_priors[axis][thresholds[axis]];
    all_priors += priors[cut] = prior;
  });

  Lanes evidence = 0;
  for (int taken = 0; taken < settings.n_steps; ++taken) {
    std::copy_n(gradients, n_cells, prefix);
    grid.template accumulate<true>(prefix);
    Lanes best = 0;
    grid.for_each_cut([&](size_t cut, const size_t*, const auto& corners) {
      const auto blocks = Cuts::block_sums(prefix, corners);
      Lanes gain = 0;
#pragma GCC unroll 8
      for (size_t b = 0; b < kBlocks; ++b) {
        gain += blocks[b] * blocks[b] * inverses[cut * kBlocks + b];
      }
      best = max(best, weights[cut] = gain);
    });
    const float coolness = 1 / heat;
    for (size_t cut = 0; cut < grid.n_cuts; ++cut) weights[cut] = (weights[cut] - best) * coolness;
    transform(weights, grid.n_cuts, fast_exp);

    // Summing backward from a cut's corners draws its blocks, as summing forward measured them.
    std::fill_n(spread, n_cells, 0);
    Lanes total = 0;
    grid.for_each_cut([&](size_t cut, const size_t*, const auto& corners) {
      auto blocks = Cuts::block_sums(prefix, corners);
      const Lanes weight = weights[cut] * priors[cut];
      total += weight;
#pragma GCC unroll 8
      for (size_t b = 0; b < kBlocks; ++b) {
        blocks[b] = blocks[b] * inverses[cut * kBlocks + b] * weight;
      }
      Cuts::template difference<false>(blocks);
#pragma GCC unroll 8
      for (size_t b = 0; b < kBlocks; ++b) spread[corners[b]] += blocks[b];
    });
    grid.template accumulate<false>(spread);
    const Lanes scale = settings.rate / total;
    for (size_t cell = 0; cell < n_cells; ++cell) {
      const Lanes move = spread[cell] * scale;
      step[cell] += move;
      gradients[cell] -= hessians[cell] * move;
    }
    if (taken == 0) {
      const Lanes& all = prefix[n_cells - 1];
      evidence = (best - all * all * inverse_of_all + heat * log_of(total / all_priors)) /
                 settings.dispersion;
    }
  }
  return evidence;
}

// Each level moves toward its posterior mean under a normal prior, whose width the levels' own
// scatter decides. So many useless levels gain nothing.
Lanes Stepper::step_by_levels(float rate, float least_penalty, float dispersion) {
  // Logarithms are dear, so they are taken of products, of as many factors as a float can hold.
  constexpr size_t kFactors = 4;
  const size_t n = gradients_.size(), n_products = (n + kFactors - 1) / kFactors;
  const Lanes *gradients = gradients_.data(), *hessians = hessians_.data();
  weights_.resize(n_products);
  inverses_.resize(n * kPenalties);
  Lanes shares[kPenalties], best = std::numeric_limits<float>::lowest();
  float penalty = least_penalty * dispersion;
  for (int index = 0; index < kPenalties; ++index, penalty *= kPenaltyRatio) {
    Lanes *inverses = &inverses_[index * n], *logs = weights_.data(), fit = 0;
    for (size_t first = 0; first < n; first += kFactors) {
      Lanes product = 1;
      for (size_t cell = first; cell < std::min(n, first + kFactors); ++cell) {
        const Lanes inverse = inverses[cell] = 1 / (hessians[cell] + penalty);
        fit += gradients[cell] * gradients[cell] * inverse;
        product = product * (inverse * penalty);
      }
      logs[first / kFactors] = max(product, kLeastState);
    }
    transform(logs, n_products, fast_log);
    fit = fit / dispersion;
    for (size_t i = 0; i < n_products; ++i) fit += logs[i];
    best = max(best, shares[index] = fit * 0.5f);
  }
  for (Lanes& share : shares) share -= best;
  transform(shares, kPenalties, fast_exp);
  Lanes total = 0, moved = 0;
  for (const Lanes& share : shares) total += share;
  for (Lanes& share : shares) share = share / total;
  for (size_t cell = 0; cell < n; ++cell) {
    Lanes inverse = 0;
    for (int index = 0; index < kPenalties; ++index) {
      inverse += shares[index] * inverses_[index * n + cell];
    }
    const Lanes way = gradients[cell] * inverse - penalized_[cell];
    moved += way * way * hessians[cell];
    step_[cell] += min(max(way, -kLongestWay), kLongestWay) * rate;
  }
  return min(2 * (best + log_of(total / kPenalties)), moved / dispersion);
}

// Cells from `first` on, such as a number's missing values, have no neighbours to lean on.
Lanes Stepper::step_alone(size_t first, const StepSettings& settings) {
  Lanes gain = 0;
  for (size_t cell = first; cell < gradients_.size(); ++cell) {
    const Lanes inverse = 1 / (hessians_[cell] + settings.l2);
    gain += gradients_[cell] * gradients_[cell] * inverse / settings.dispersion;
    for (int taken = 0; taken < settings.n_steps; ++taken) {
      step_[cell] += (gradients_[cell] - hessians_[cell] * step_[cell]) * inverse * settings.rate;
    }
    gradients_[cell] -= hessians_[cell] * step_[cell];
  }
  return gain;
}

// A lone spike, such as a code among amounts, is too rare for the levels' shared prior to allow. So
// a cell that stands far out from the rest takes its own Newton step, less the share that chance
// could explain.
Lanes Stepper::step_outliers(const StepSettings& settings) {
  const float dispersion = settings.dispersion * settings.row_weight, rate = settings.whole_rate();
  Lanes all = 0, gain = 0;
  for (size_t cell = 0; cell < gradients_.size(); ++cell) {
    all += gradients_[cell] * gradients_[cell] / (hessians_[cell] + settings.l2);
  }
  const Lanes bar = kOutlierGain * max(all / gradients_.size(), dispersion);
  for (size_t cell = 0; cell < gradients_.size(); ++cell) {
    const Lanes newton = gradients_[cell] / (hessians_[cell] + settings.l2);
    const Lanes own_gain = max(newton * gradients_[cell], bar);
    const Lanes move = min(max(newton * (1 - bar / own_gain), -kLongestWay), kLongestWay) * rate;
    step_[cell] += move;
    gradients_[cell] -= hessians_[cell] * move;
    gain += own_gain - bar;
  }
  return gain / dispersion;
}

// Changes the step so that the table ends up monotonic, and returns what it then gains.
Lanes Stepper::obey_rules(const Sides& sides, const Slopes* sums) {
  constexpr double kEmptyCellWeight = 1e-3;  // it follows its neighbours, and does not pull them
  const size_t n = step_.size();
  std::vector<double> weights(n), values(n);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    for (size_t cell = 0; cell < n; ++cell) {
      weights[cell] = hessians_[cell][lane] + kEmptyCellWeight;
      values[cell] = values_[cell][lane] + step_[cell][lane];
    }
    make_monotonic(sides, weights, values);
    for (size_t cell = 0; cell < n; ++cell) {
      step_[cell].values[lane] = values[cell] - values_[cell][lane];
    }
  }
  Lanes gain = 0;
  for (size_t cell = 0; cell < n; ++cell) {
    gain += step_[cell] * (2 * sums[cell].gradient - sums[cell].hessian * step_[cell]);
  }
  return gain;
}

Lanes Stepper::step_freely(const Sides& sides, const StepSettings& settings) {
  const size_t n_cells = gradients_.size();
  const float rate = settings.whole_rate(), dispersion = settings.dispersion;
  int sizes[kMostAxes] = {};
  for (size_t axis = 0; axis < sides.size(); ++axis) sizes[axis] = sides[axis].size;
  const int n_ordered = sides[0].n_ordered;
  penalized_.assign(n_cells, 0);
  if (sides.size() == 1 && n_ordered < 2) {
    // Many levels are fitted anew, from the gradients that there would be without them. So they
    // settle, however often they are visited.
    for (size_t cell = 0; cell < n_cells && n_cells > kFewLevels; ++cell) {
      gradients_[cell] += hessians_[cell] * (penalized_[cell] = values_[cell]);
    }
    return step_by_levels(rate, n_cells > kFewLevels ? kLevelPenalty : kFewLevelsPenalty,
                          dispersion);
  }
  Lanes evidence;
  if (sides.size() == 1) {
    evidence = step_by_cuts<1>(&n_ordered, settings) + step_alone(n_ordered, settings);
    evidence += step_outliers(settings);
  } else {
    evidence =
        sides.size() == 2 ? step_by_cuts<2>(sizes, settings) : step_by_cuts<3>(sizes, settings);
  }
  const float share = sides.size() == 1 ? kLoneSpikeShare : kSpikeShare;
  return evidence +
         max(step_by_levels(share * rate, kSpikePenalty, dispersion * settings.row_weight), 0);
}

Lanes Stepper::step(const Sides& sides, size_t stride, const Slopes* sums, const Lanes* values,
                    const StepSettings& settings, Lanes* step) {
  size_t n_cells = 1;
  for (const Side& side : sides) n_cells *= side.size;
  for (auto* cells : {&gradients_, &hessians_, &values_, &step_}) cells->resize(n_cells);
  Lanes evidence;
  vectorized([&] {
    for (size_t cell = 0; cell < n_cells; ++cell) {
      gradients_[cell] = sums[cell * stride].gradient;
      hessians_[cell] = sums[cell * stride].hessian;
      values_[cell] = values ? values[cell * stride] : 0;
      step_[cell] = 0;
    }
    evidence = step_freely(sides, settings);
    if (has_rule(sides)) evidence = min(evidence, obey_rules(sides, sums) / settings.dispersion);
    for (size_t cell = 0; cell < n_cells && step; ++cell) step[cell * stride] = step_[cell];
  });
  return evidence;
}

}  // namespace awe
