// Match counting (deodel and deodel2, by c4pub): training rows vote, best-matching level first.
#pragma once

#include <cstdint>
#include <vector>

#include "core/workers.hpp"

namespace awe {

// A cell is a graded number in [0, 1], an even whole number from 2 up for a category or a bin, or
// NaN for missing. Two cells then match by max(0, 1 - |difference|), whatever their kind.
class Matcher {
 public:
  // `cells` has a row for each label, and must outlive the matcher unchanged.
  Matcher(const double* cells, size_t n_features, std::vector<int32_t> labels, double score_factor);

  const std::vector<int32_t>& labels() const { return labels_; }
  double score_factor() const { return score_factor_; }
  size_t n_features() const { return n_features_; }
  size_t n_labels() const { return n_labels_; }

  // Writes the winning label of each query. If `targets` is not null and label 0 wins, `means` gets
  // the mean target of that label's highest level. A tie_depth of 0 is no limit.
  void vote(const double* queries, size_t n_queries, int tie_depth, const double* targets,
            int32_t* winners, double* means, const Workers& workers) const;
  // Writes (queries, labels).
  void probabilities(const double* queries, size_t n_queries, double* out,
                     const Workers& workers) const;
  // The training rows of the highest level.
  std::vector<uint32_t> neighbors(const double* query) const;

 private:
  friend class Levels;
  static constexpr size_t kLanes = 64;  // the bytes of the widest vector
  struct alignas(kLanes) Lanes {
    uint8_t bytes[kLanes];
  };

  uint8_t sketch_of(double cell, size_t feature) const;
  template <class Task>
  void for_each_query(const double* queries, size_t n_queries, const Workers& workers,
                      Task&& task) const;

  const double* cells_;
  size_t n_features_;
  std::vector<int32_t> labels_;
  double score_factor_;
  size_t n_labels_ = 0;
  // A byte for each cell, by tile of 64 rows and then by feature. It bounds a row's level from
  // above, so only the few rows that might reach a level are compared exactly.
  std::vector<Lanes> sketch_;
  std::vector<uint8_t> graded_;
  int steps_;  // of a sketch's distance in one whole mismatch
};

}  // namespace awe
