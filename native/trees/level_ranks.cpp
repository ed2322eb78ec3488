#include "trees/level_ranks.hpp"

#include <numeric>

namespace awe {
namespace {

// A row's rank comes from the other parts: most of the evidence, at little cost.
constexpr size_t kParts = 8;
// A model stores a set of levels for each threshold that it uses.
constexpr size_t kMostRanks = 64;
// Ranks must remove this many rows' worth of squared error, which useless levels rarely do.
constexpr double kLeastGain = 3;
// With more classes, each contrast sets half of them against the rest.
constexpr int kMostContrasts = 8;
// An odd factor gives each of 256 classes its own pattern of sides.
constexpr uint32_t kClassScrambler = 167;
// The rows' worth of shrinkage to try, from next to none to enough to mute all but common levels.
constexpr double kPriors[] = {0.75, 3, 12, 48, 192, 768, 3072};
// Keeps a mean of no rows from dividing by 0.
constexpr double kTinyPrior = 1e-9;

struct Sum {
  double weight = 0, target = 0;

  void add(double row_weight, double row_target) {
    weight += row_weight;
    target += row_weight * row_target;
  }
  Sum operator-(const Sum& part) const { return {weight - part.weight, target - part.target}; }
  // The mean, as if `prior` more rows had a target of 0.
  double shrunk(double prior) const { return target / (std::max(weight, 0.0) + prior); }
};

// Takes from `target` a sum of coarse tables, one for each of the strongest few-level features.
void remove_explained(const TrainingRows& rows, std::vector<float>& target) {
  // Enough to remove most of the noise that other features add to a level's mean.
  constexpr size_t kMostFeatures = 16, kSweeps = 2;
  // Numbers are merged into bands, and steps shrunk, so that a table fits little of the noise.
  constexpr int kBands = 32;
  constexpr double kPriorRows = 10;
  // A useless band gains about one variance. Charging more leaves a useless feature below 0.
  constexpr double kBandCharge = 2;
  const Shapes& shapes = rows.shapes();
  const std::vector<float>& weights = rows.facts().observations;
  std::vector<std::vector<Sum>> sums(shapes.size());
  std::vector<size_t> features;
  for (size_t j : rows.features()) {
    if (has_many_levels(shapes[j])) continue;
    features.push_back(j);
    sums[j].resize(shapes[j].n_codes);
  }
  // Each code's step, and the squared error that the steps remove beyond chance.
  const auto fit = [&](size_t j, double variance, std::vector<float>& steps) {
    const int n_ordered = shapes[j].n_ordered;
    const auto band = [&](int code) {
      return code < n_ordered ? code * kBands / n_ordered : kBands + code;
    };
    std::vector<Sum> bands(kBands + shapes[j].n_codes);
    for (int code = 0; code < shapes[j].n_codes; ++code) {
      bands[band(code)].weight += sums[j][code].weight;
      bands[band(code)].target += sums[j][code].target;
    }
    steps.resize(shapes[j].n_codes);
    for (int code = 0; code < shapes[j].n_codes; ++code) {
      steps[code] = bands[band(code)].shrunk(kPriorRows);
    }
    double gain = 0;
    for (const Sum& in_band : bands) {
      if (in_band.weight > 0)
        gain += in_band.target * in_band.shrunk(kPriorRows) - kBandCharge * variance;
    }
    return gain;
  };

  Sum squares;
  for (size_t row = 0; row < target.size(); ++row) {
    squares.add(weights[row], target[row] * target[row]);
    const Code* codes = rows.codes().row(row);
    for (size_t j : features) sums[j][codes[j]].add(weights[row], target[row]);
  }
  std::vector<float> steps;
  std::vector<std::pair<double, size_t>> strongest;
  for (size_t j : features) {
    const double gain = fit(j, squares.shrunk(0), steps);
    if (gain > 0) strongest.emplace_back(-gain, j);
  }
  std::sort(strongest.begin(), strongest.end());
  strongest.resize(std::min(strongest.size(), kMostFeatures));
  std::vector<Code> column(target.size());
  for (size_t turn = 0; turn < kSweeps * strongest.size(); ++turn) {
    const size_t j = strongest[turn % strongest.size()].second;
    std::fill(sums[j].begin(), sums[j].end(), Sum{});
    for (size_t row = 0; row < target.size(); ++row) {
      column[row] = rows.codes().row(row)[j];
      sums[j][column[row]].add(weights[row], target[row]);
    }
    fit(j, 0, steps);
    for (size_t row = 0; row < target.size(); ++row) target[row] -= steps[column[row]];
  }
}

// Edges between the levels' effects that leave about equal weights.
std::vector<double> edges_between(const std::vector<Sum>& levels, double prior) {
  std::vector<std::pair<double, double>> effects;
  double left = 0;
  for (const Sum& level : levels) {
    if (level.weight > 0) effects.emplace_back(level.shrunk(prior), level.weight);
    left += level.weight;
  }
  std::sort(effects.begin(), effects.end());
  std::vector<double> edges;
  double held = 0;
  for (size_t i = 0; i + 1 < effects.size() && edges.size() + 1 < kMostRanks; ++i) {
    held += effects[i].second;
    const double share = left / (kMostRanks - edges.size());
    const bool full = held + effects[i + 1].second / 2 >= share;
    if (!full || effects[i].first == effects[i + 1].first) continue;
    edges.push_back((effects[i].first + effects[i + 1].first) / 2);
    left -= held;
    held = 0;
  }
  return edges;
}

}  // namespace

std::vector<std::vector<float>> unexplained_targets(const TrainingRows& rows) {
  const RowFacts& facts = rows.facts();
  const int n_classes = rows.targets().n_classes;
  std::vector<std::vector<float>> targets(n_classes > 2 ? std::min(n_classes, kMostContrasts) : 1);
  for (size_t contrast = 0; contrast < targets.size(); ++contrast) {
    std::vector<float>& target = targets[contrast];
    Sum total;
    for (size_t row = 0; row < rows.n_training(); ++row) {
      float value = facts.tempered_values[row];
      if (n_classes > kMostContrasts) {
        value = static_cast<uint32_t>(value) * kClassScrambler >> contrast & 1;
      } else if (n_classes > 2) {
        value = value == contrast;
      }
      target.push_back(value);
      total.add(facts.observations[row], value);
    }
    for (float& value : target) value -= total.shrunk(0);
    remove_explained(rows, target);
  }
  return targets;
}

LevelRanks rank_levels(const TrainingRows& rows, size_t feature, const std::vector<float>& target,
                       const std::vector<bool>& learns, uint64_t seed) {
  const RowFacts& facts = rows.facts();
  const size_t n_levels = rows.shapes()[feature].n_codes;
  const auto level_of = [&](size_t row) { return rows.codes().row(row)[feature]; };
  std::vector<Sum> levels(n_levels), parts(n_levels * kParts);
  std::vector<uint32_t> part_of(target.size());
  Sum total, squares;
  for (size_t row = 0; row < target.size(); ++row) {
    if (learns[row]) total.add(facts.observations[row], target[row]);
  }
  const double mean = total.shrunk(kTinyPrior);
  for (size_t row = 0; row < target.size(); ++row) {
    if (!learns[row]) continue;
    const double weight = facts.observations[row], value = target[row] - mean;
    part_of[row] = level_of(row) * kParts + scale_hash(mix(seed, facts.turns[row]), kParts);
    parts[part_of[row]].add(weight, value);
    levels[level_of(row)].add(weight, value);
    squares.add(weight, weight * value * value);
  }
  const auto from_others = [&](size_t part, double prior) {
    return (levels[part / kParts] - parts[part]).shrunk(prior);
  };

  double best_prior = 0, best_gain = kLeastGain * squares.shrunk(kTinyPrior);
  for (double prior : kPriors) {
    double gain = 0;
    for (size_t part = 0; part < parts.size(); ++part) {
      if (parts[part].weight == 0) continue;
      const double effect = from_others(part, prior);
      gain += effect * (2 * parts[part].target - effect * parts[part].weight);
    }
    if (gain > best_gain) best_gain = gain, best_prior = prior;
  }
  LevelRanks ranks;
  if (best_prior == 0) return ranks;

  const std::vector<double> edges = edges_between(levels, best_prior);
  const auto rank_of = [&](double effect) -> Code {
    return std::lower_bound(edges.begin(), edges.end(), effect) - edges.begin();
  };
  ranks.n_ranks = edges.size() + 1;
  for (const Sum& level : levels) ranks.of_level.push_back(rank_of(level.shrunk(best_prior)));
  std::vector<Code> of_part(parts.size());
  for (size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].weight > 0) of_part[part] = rank_of(from_others(part, best_prior));
  }
  ranks.of_row.resize(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const Code level = level_of(row);
    const bool learning = row < target.size() && learns[row];
    ranks.of_row[row] = learning    ? of_part[part_of[row]]
                        : level < 0 ? level
                                    : ranks.of_level[level];
  }
  return ranks;
}

}  // namespace awe
