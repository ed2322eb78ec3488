#include "trees/training_rows.hpp"

#include "core/vectors.hpp"

namespace awe {

std::vector<uint32_t> hash_features(CodeMatrix codes, const double* values) {
  std::vector<uint32_t> keys(codes.n_features);
  vectorized([&] {
    uint32_t* __restrict sums = keys.data();
    for (size_t row = 0; row < codes.n_rows; ++row) {
      const double value = values[row] + 0.0;  // -0 becomes 0
      uint64_t bits;
      std::memcpy(&bits, &value, sizeof bits);
      const uint32_t factor = mix(1, bits);
      const Code* row_codes = codes.row(row);
      for (size_t j = 0; j < codes.n_features; ++j) {
        const uint32_t code = row_codes[j];
        sums[j] += (factor + code) * code * (code + 2);
      }
    }
  });
  return keys;
}

std::vector<uint64_t> hash_rows(CodeMatrix codes, const std::vector<uint16_t>& features,
                                uint64_t seed, const Workers& workers) {
  constexpr size_t kBlockRows = 8192;  // a row is little work, so a thread takes many
  std::vector<uint64_t> factors(codes.n_features), hashes(codes.n_rows);
  for (size_t index = 0; index < features.size(); ++index)
    factors[features[index]] = mix(seed, index) | 1;
  workers.for_work(static_cast<double>(codes.n_rows) * codes.n_features)
      .run_blocks(codes.n_rows, kBlockRows, [&](size_t begin, size_t end, size_t) {
        for (size_t row = begin; row < end; ++row) {
          uint64_t sum = 0;
          for (size_t j = 0; j < codes.n_features; ++j) {
            sum += factors[j] * static_cast<uint64_t>(codes.row(row)[j]);
          }
          hashes[row] = mix(seed, sum);
        }
      });
  return hashes;
}

TrainingRows::TrainingRows(std::vector<Code> codes, Shapes shapes, std::vector<uint16_t> features,
                           RowFacts facts, size_t n_training, int n_classes, Scale scale,
                           bool grouped, uint64_t seed)
    : codes_(std::move(codes)),
      shapes_(std::move(shapes)),
      features_(std::move(features)),
      facts_(std::move(facts)),
      n_training_(n_training),
      n_classes_(n_classes),
      scale_(scale),
      grouped_(grouped),
      seed_(mix(seed, 0)),
      totals_(targets().n_sums()) {
  for (size_t row = 0; row < n_training_; ++row) targets().add_to(totals_.data(), row);
}

}  // namespace awe
