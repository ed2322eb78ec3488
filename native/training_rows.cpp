#include "training_rows.hpp"

namespace awe {

std::vector<uint64_t> hash_rows(CodeMatrix codes, const Shapes& shapes, uint64_t seed,
                                const Workers& workers) {
  std::vector<uint64_t> factors(shapes.size()), hashes(codes.n_rows);
  for (size_t feature = 0, n_varying = 0; feature < shapes.size(); ++feature) {
    if (shapes[feature].n_codes > 1) factors[feature] = mix(seed, n_varying++) | 1;
  }
  workers.for_work(static_cast<double>(codes.n_rows) * codes.n_features)
      .run_blocks(codes.n_rows, 8192, [&](size_t begin, size_t end, size_t) {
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

TrainingRows::TrainingRows(std::vector<Code> codes, Shapes shapes, RowFacts facts,
                           size_t n_training, int n_classes, Scale scale, bool grouped,
                           uint64_t seed)
    : codes_(std::move(codes)),
      shapes_(std::move(shapes)),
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
