// Orders the levels of a many-level category by their shrunken effects on the target.
#pragma once

#include "trees/training_rows.hpp"

namespace awe {

// A node with few rows for each level cannot sort the levels itself: any order would fit.
inline bool has_many_levels(const FeatureShape& shape) {
  constexpr int kMostFewLevels = 32;
  return shape.n_ordered == 0 && shape.n_codes > kMostFewLevels;
}

// Numbers to rank levels by, each with an entry for every training row: the target, or contrasts
// of its classes, less what the features with few levels explain.
std::vector<std::vector<float>> unexplained_targets(const TrainingRows& rows);

struct LevelRanks {
  int n_ranks = 0;  // 0 if the levels say nothing about rows that did not rank them
  std::vector<Code> of_level;
  // A learning row has the rank that its level gets from other rows, so a split on ranks gains
  // only what it would on new data. Any other row has its level's rank.
  std::vector<Code> of_row;
};

// `learns` marks the rows that may be used, and `seed` deals them into parts.
LevelRanks rank_levels(const TrainingRows& rows, size_t feature, const std::vector<float>& target,
                       const std::vector<bool>& learns, uint64_t seed);

}  // namespace awe
