#include "trees/split_columns.hpp"

#include <unordered_map>

#include "trees/level_ranks.hpp"

namespace awe {
namespace {

// A node that sorts levels itself stores a bit for each, so larger features have only their ranks.
constexpr int kMostSortedLevels = 4096;
// With few rows for each level, such sorting finds only noise. With some more it can find
// interactions, but adds nothing to the ranks, and doubles the time.
constexpr size_t kRowsToSortALevel = 20, kRowsToBeatRanks = 100;
// Rough operations for each row, which decide whether threads pay.
constexpr double kWorkToRank = 20;

}  // namespace

SplitColumns::SplitColumns(const TrainingRows& rows, uint32_t n_learners, uint32_t n_folds,
                           const Workers& workers)
    : rows_(rows), shapes_(rows.shapes()) {
  const size_t n_features = shapes_.size();
  std::vector<uint16_t> features;
  for (uint16_t feature : rows.features()) {
    if (has_many_levels(shapes_[feature])) features.push_back(feature);
  }
  if (features.empty()) return;
  const std::vector<std::vector<float>> targets = unexplained_targets(rows);
  std::vector<std::vector<bool>> learns(n_learners, std::vector<bool>(rows.n_training()));
  for (size_t learner = 0; learner < n_learners; ++learner) {
    for (size_t row = 0; row < rows.n_training(); ++row) {
      learns[learner][row] =
          !n_folds || rows.fold_of(row, learner / n_folds, n_folds) != learner % n_folds;
    }
  }
  const size_t n_each = targets.size() * n_learners;
  std::vector<LevelRanks> found(features.size() * n_each);
  const Workers team = workers.for_work(kWorkToRank * found.size() * rows.size());
  team.run(found.size(), [&](size_t index, size_t) {
    const size_t learner = index % n_learners;
    found[index] = rank_levels(rows, features[index / n_each], targets[index % n_each / n_learners],
                               learns[learner], mix(rows.seed(), learner));
  });

  std::vector<const Code*> columns;
  for (size_t index = 0; index < found.size() && shapes_.size() < UINT16_MAX; ++index) {
    LevelRanks& ranks = found[index];
    if (ranks.n_ranks < 2) continue;
    shapes_.push_back({ranks.n_ranks, ranks.n_ranks});
    ranked_.push_back({features[index / n_each], index % n_learners, std::move(ranks.of_level)});
    columns.push_back(ranks.of_row.data());
  }
  if (columns.empty()) return;
  widened_codes_.resize(rows.size() * shapes_.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    Code* out =
        std::copy_n(rows.codes().row(row), n_features, &widened_codes_[row * shapes_.size()]);
    for (const Code* column : columns) *out++ = column[row];
  }
}

CodeMatrix SplitColumns::codes() const {
  if (!has_ranks()) return rows_.codes();
  return {widened_codes_.data(), rows_.size(), shapes_.size()};
}

uint16_t SplitColumns::feature_of(size_t column) const {
  const size_t n_features = rows_.shapes().size();
  return column < n_features ? column : ranked_[column - n_features].feature;
}

Candidates SplitColumns::candidates(size_t learner) const {
  const size_t n_features = rows_.shapes().size();
  std::vector<uint16_t> columns;
  std::vector<bool> has_ranks(n_features);
  for (size_t index = 0; index < ranked_.size(); ++index) {
    if (ranked_[index].learner != learner) continue;
    columns.push_back(n_features + index);
    has_ranks[ranked_[index].feature] = true;
  }
  for (uint16_t feature : rows_.features()) {
    const FeatureShape shape = shapes_[feature];
    const size_t rows_needed =
        (has_ranks[feature] ? kRowsToBeatRanks : kRowsToSortALevel) * shape.n_codes;
    const bool sortable = shape.n_codes <= kMostSortedLevels && rows_.n_training() >= rows_needed;
    if (!has_many_levels(shape) || sortable) columns.push_back(feature);
  }
  return {codes(), shapes_, std::move(columns), rows_.targets().n_classes};
}

bool SplitColumns::spell_out(Lattice& lattice) const {
  const size_t n_features = lattice.n_features = rows_.shapes().size();
  std::unordered_map<uint64_t, uint32_t> set_of;
  for (Link& link : lattice.links) {
    if (link.feature < n_features) continue;
    const Ranked& ranked = ranked_[link.feature - n_features];
    const auto [known, is_new] = set_of.try_emplace(uint64_t{link.feature} << 32 | link.set,
                                                    (kSharedWords + lattice.sets.size()) * 64);
    if (is_new) {
      const Code last_rank = codes_up_to(0) - link.set;
      const std::vector<Code>& ranks = ranked.rank_of_level;
      for (size_t first = 0; first < ranks.size(); first += 64) {
        uint64_t word = 0;
        for (size_t bit = 0; bit < std::min<size_t>(64, ranks.size() - first); ++bit) {
          word |= uint64_t{ranks[first + bit] <= last_rank} << bit;
        }
        lattice.sets.push_back(word);
      }
      if (lattice.sets.size() >= kMostSetWords) throw std::bad_alloc();
    }
    link.feature = ranked.feature;
    link.set = known->second;
  }
  return !set_of.empty();
}

}  // namespace awe
