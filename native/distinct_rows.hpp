// Training rows in a form that forgets their order and merges their copies.
#pragma once

#include "codes.hpp"
#include "support/random.hpp"
#include "support/workers.hpp"

namespace awe {

// Rows are sorted by a seeded hash of their codes and target, so any run of them is a random
// sample. Identical rows become one, with their summed weight: an integer weight then equals
// repeating a row, and a copy cannot leak into validation. Where chance alone would give copies
// (few features, few values), they stay apart as independent observations.
class DistinctRows {
 public:
  DistinctRows(CodeMatrix codes, Shapes shapes, Targets targets, uint64_t seed,
               const Workers& workers);

  size_t size() const { return weights_.size(); }
  CodeMatrix codes() const { return {codes_.data(), size(), shapes_.size()}; }
  Targets targets() const { return {values_.data(), weights_.data(), n_classes_}; }
  const Shapes& shapes() const { return shapes_; }
  const std::vector<uint16_t>& varying_features() const { return varying_; }
  uint64_t seed() const { return seed_; }
  // The weight of one independent observation.
  double unit() const { return unit_; }
  // The target's sums over all rows, and its standard deviation (1 for classes).
  const std::vector<double>& totals() const { return totals_; }
  double deviation() const { return deviation_; }

  // Each `deal` shares the rows among the folds anew.
  uint32_t fold_of(size_t row, uint64_t deal, uint32_t n_folds) const {
    return scale_hash(mix(seed_ + deal * 0x2545f4914f6cdd1dULL, row), n_folds);
  }

 private:
  Shapes shapes_;
  int n_classes_;
  uint64_t seed_;
  std::vector<uint16_t> varying_;
  std::vector<Code> codes_;
  std::vector<double> values_, weights_, totals_;
  double unit_ = 1, deviation_ = 1;
};

}  // namespace awe
