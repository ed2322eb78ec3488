#include "distinct_rows.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

namespace awe {
namespace {

struct Group {
  uint64_t hash;
  double weight;
  size_t row;  // one of its rows
};

// Hashes are uniform, so a counting sort on their top bits leaves a few in each bucket.
void sort_by_hash(std::vector<Group>& groups) {
  const size_t n_buckets = groups.size() / 4 + 1;
  std::vector<uint32_t> ends(n_buckets + 1);
  for (const Group& group : groups) ++ends[scale_hash(group.hash, n_buckets) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Group> sorted(groups.size());
  for (const Group& group : groups) sorted[ends[scale_hash(group.hash, n_buckets)]++] = group;
  for (size_t bucket = 0; bucket < n_buckets; ++bucket) {
    // Ordering copies by weight fixes the rounding of their sum.
    std::sort(sorted.begin() + (bucket ? ends[bucket - 1] : 0), sorted.begin() + ends[bucket],
              [](const Group& a, const Group& b) {
                return a.hash != b.hash ? a.hash < b.hash : a.weight < b.weight;
              });
  }
  groups.swap(sorted);
}

std::vector<Group> merge_copies(CodeMatrix codes, const std::vector<uint16_t>& features,
                                Targets targets, uint64_t seed, const Workers& workers) {
  std::vector<uint64_t> factors(features.size());
  for (size_t index = 0; index < factors.size(); ++index) factors[index] = mix(seed, index) | 1;
  std::vector<Group> groups(codes.n_rows);
  workers.run_blocks(codes.n_rows, 8192, [&](size_t begin, size_t end, size_t) {
    for (size_t row = begin; row < end; ++row) {
      const double target = targets.values[row] + 0.0;  // -0 becomes 0
      uint64_t hash;
      std::memcpy(&hash, &target, sizeof hash);
      hash = mix(seed, hash);
      for (size_t index = 0; index < features.size(); ++index) {
        hash += factors[index] * static_cast<uint64_t>(codes.row(row)[features[index]]);
      }
      groups[row] = {mix(hash), targets.weight(row), row};
    }
  });
  sort_by_hash(groups);
  size_t n_groups = 0;
  for (size_t index = 0; index < groups.size(); ++index) {
    if (n_groups && groups[n_groups - 1].hash == groups[index].hash) {
      groups[n_groups - 1].weight += groups[index].weight;
    } else {
      groups[n_groups++] = groups[index];
    }
  }
  groups.resize(n_groups);
  return groups;
}

// The weight of one row before anyone repeated it or scaled the weights.
double weight_of_one_row(const std::vector<Group>& groups, double total, size_t n_rows) {
  uint64_t divisor = 0;
  for (const Group& group : groups) {
    if (group.weight != std::floor(group.weight) || group.weight > 1e15) return total / n_rows;
    if (divisor != 1) divisor = std::gcd(divisor, static_cast<uint64_t>(group.weight));
  }
  // A short table that repeats evenly is a designed experiment, whose repeats are evidence.
  return groups.size() < 100 ? 1.0 : divisor;
}

// How many independent observations each group is worth: its copies, but no more than a few times
// what independent features would give by chance.
std::vector<double> count_observations(const std::vector<Group>& groups, CodeMatrix codes,
                                       const Shapes& shapes, double total) {
  const double one_row = weight_of_one_row(groups, total, codes.n_rows);
  std::vector<double> observations(groups.size(), 1.0);
  const auto has_copies = [&](const Group& group) { return group.weight >= 2 * one_row; };
  if (std::none_of(groups.begin(), groups.end(), has_copies)) return observations;
  std::vector<std::vector<double>> shares;
  for (const FeatureShape& shape : shapes) shares.emplace_back(shape.n_codes + 1);
  for (const Group& group : groups) {
    const double share = group.weight / total;
    for (size_t j = 0; j < shapes.size(); ++j) shares[j][codes.row(group.row)[j] + 1] += share;
  }
  for (size_t index = 0; index < groups.size(); ++index) {
    const Group& group = groups[index];
    if (!has_copies(group)) continue;
    double by_chance = 4 * total / one_row;
    for (size_t j = 0; j < shapes.size() && by_chance >= 1; ++j) {
      by_chance *= shares[j][codes.row(group.row)[j] + 1];
    }
    observations[index] = std::floor(std::min(group.weight / one_row, 1 + by_chance));
  }
  return observations;
}

}  // namespace

DistinctRows::DistinctRows(CodeMatrix codes, Shapes shapes, Targets targets, uint64_t seed,
                           const Workers& workers)
    : shapes_(std::move(shapes)), n_classes_(targets.n_classes), seed_(mix(seed, 0)) {
  for (size_t feature = 0; feature < shapes_.size(); ++feature) {
    if (shapes_[feature].n_codes > 1) varying_.push_back(feature);
  }
  const Workers team = workers.for_work(static_cast<double>(codes.n_rows) * codes.n_features);
  std::vector<Group> groups = merge_copies(codes, varying_, targets, seed_, team);
  double total = 0;
  for (const Group& group : groups) total += group.weight;
  const std::vector<double> observations = count_observations(groups, codes, shapes_, total);
  unit_ = total / std::accumulate(observations.begin(), observations.end(), 0.0);

  // This many pieces spread a group over the folds. More would only cost time.
  constexpr double kMostPieces = 32;
  for (size_t index = 0; index < observations.size(); ++index) {
    const Group whole = groups[index];
    for (int left = static_cast<int>(std::min(observations[index], kMostPieces)); left > 1;
         --left) {
      double weight = groups[index].weight / left;
      if (whole.weight == std::floor(whole.weight) && weight >= 1) weight = std::floor(weight);
      groups[index].weight -= weight;
      groups.push_back({mix(whole.hash, left), weight, whole.row});
    }
  }
  if (groups.size() > observations.size()) sort_by_hash(groups);

  codes_.resize(groups.size() * codes.n_features);
  values_.resize(groups.size());
  weights_.resize(groups.size());
  team.run_blocks(groups.size(), 8192, [&](size_t begin, size_t end, size_t) {
    for (size_t index = begin; index < end; ++index) {
      const Group& group = groups[index];
      std::copy_n(codes.row(group.row), codes.n_features, &codes_[index * codes.n_features]);
      values_[index] = targets.values[group.row];
      weights_[index] = group.weight;
    }
  });
  totals_.resize(targets.n_sums());
  for (size_t row = 0; row < size(); ++row) this->targets().add_to(totals_.data(), row);
  if (!n_classes_) {
    const double mean = totals_[1] / total, variance = totals_[2] / total - mean * mean;
    deviation_ = variance > 0 ? std::sqrt(variance) : 1.0;
  }
}

}  // namespace awe
