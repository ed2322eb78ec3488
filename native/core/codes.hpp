// Binned tables: all that the lattices see of the user's data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace awe {

// A bin's number. A negative code meets no condition.
using Code = int16_t;
constexpr uint32_t kMaxCodes = 32768;

// A row-major view.
struct CodeMatrix {
  const Code* data;
  size_t n_rows;
  size_t n_features;

  const Code* row(size_t index) const { return data + index * n_features; }
  CodeMatrix slice(size_t begin, size_t end) const { return {row(begin), end - begin, n_features}; }
};

// Whether each code is from `lowest` up to its feature's `highest`.
inline bool codes_within(CodeMatrix codes, Code lowest, const std::vector<Code>& highest) {
  Code stray = 0;
  for (size_t row = 0; row < codes.n_rows; ++row) {
    const Code* cells = codes.row(row);
    for (size_t j = 0; j < codes.n_features; ++j)
      stray |= (cells[j] < lowest) | (cells[j] > highest[j]);
  }
  return !stray;
}

// Codes below n_ordered are in order. The rest (categories, words, missing) are not.
struct FeatureShape {
  int n_codes;
  int n_ordered;
};
using Shapes = std::vector<FeatureShape>;

// What is predicted: a class index, or a number when n_classes is 0.
struct Targets {
  const double* values;
  const double* weights;  // null when each row weighs 1
  int n_classes;

  double weight(size_t row) const { return weights ? weights[row] : 1.0; }

  // A node sums a count for each class or, for numbers, weight, sum and sum of squares.
  size_t n_sums() const { return n_classes ? n_classes : 3; }
  void add_to(double* sums, size_t row) const {
    const double w = weight(row), y = values[row];
    if (n_classes) {
      sums[static_cast<int>(y)] += w;
    } else {
      sums[0] += w;
      sums[1] += w * y;
      sums[2] += w * y * y;
    }
  }
};

}  // namespace awe
