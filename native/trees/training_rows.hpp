// The rows that averaged and boosted lattices learn from, and the folds that hold them out.
#pragma once

#include "core/codes.hpp"
#include "core/random.hpp"
#include "core/workers.hpp"

namespace awe {

// A hash of each feature's codes and the target, whatever the order of the rows.
std::vector<uint32_t> hash_features(CodeMatrix codes, const double* values);

// A hash of each row's codes in these features.
std::vector<uint64_t> hash_rows(CodeMatrix codes, const std::vector<uint16_t>& features,
                                uint64_t seed, const Workers& workers);

// The turn of a row that is in no fold.
constexpr uint32_t kNeverHeldOut = UINT32_MAX;

// One entry for each row. `awe_automl.holdout` decides all of it.
struct RowFacts {
  std::vector<double> values, weights;  // as they are counted
  // What picks conditions: values without wild outliers, and capped weights in observations.
  std::vector<float> tempered_values, observations;
  std::vector<uint32_t> turns;  // rows with one turn are always in one fold
};

// The first n_training rows are in random order, so any run of them is a sample. The rest only
// judge the model: they weigh nothing, and their codes may be -1.
class TrainingRows {
 public:
  // Tempered values of a number are standardized: value = centre + deviation * tempered value.
  struct Scale {
    double unit;  // the weight of one observation
    double centre, deviation;
  };

  TrainingRows(std::vector<Code> codes, Shapes shapes, std::vector<uint16_t> features,
               RowFacts facts, size_t n_training, int n_classes, Scale scale, bool grouped,
               uint64_t seed);

  size_t size() const { return facts_.values.size(); }
  size_t n_training() const { return n_training_; }
  CodeMatrix codes() const { return {codes_.data(), size(), shapes_.size()}; }
  Targets targets() const { return {facts_.values.data(), facts_.weights.data(), n_classes_}; }
  const RowFacts& facts() const { return facts_; }
  const Shapes& shapes() const { return shapes_; }
  // In the order that random draws go by.
  const std::vector<uint16_t>& features() const { return features_; }
  const Scale& scale() const { return scale_; }
  uint64_t seed() const { return seed_; }
  // Whether rows that share a turn may differ in their codes.
  bool grouped() const { return grouped_; }
  // The target's sums over all rows.
  const std::vector<double>& totals() const { return totals_; }

  // Deal 0 goes round the folds. Later ones start each round at a random fold.
  uint32_t fold_of(size_t row, uint64_t deal, uint32_t n_folds) const {
    const uint32_t turn = facts_.turns[row];
    if (turn == kNeverHeldOut || n_folds == 0) return kNeverHeldOut;
    const uint32_t start = deal ? scale_hash(mix(seed_ + deal, turn / n_folds), n_folds) : 0;
    return (turn + start) % n_folds;
  }

 private:
  std::vector<Code> codes_;
  Shapes shapes_;
  std::vector<uint16_t> features_;
  RowFacts facts_;
  size_t n_training_;
  int n_classes_;
  Scale scale_;
  bool grouped_;
  uint64_t seed_;
  std::vector<double> totals_;
};

}  // namespace awe
