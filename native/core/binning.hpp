// Bin edges from sorted numbers, and codes from typed columns.
#pragma once

#include "core/codes.hpp"
#include "core/workers.hpp"

namespace awe {

// The inner edges of at most n_bins bins of about equal weight, closed on the right. Each edge is
// a number with few digits. `values` is sorted and finite; `weights` may be null.
std::vector<double> short_edges(const double* values, const double* weights, size_t n, int n_bins);

// A cell is a word if its id is not negative, else a number, else (NaN) missing.
struct ColumnCoder {
  const char* numbers;  // doubles, or null
  ptrdiff_t number_stride;
  const int32_t* word_ids;  // or null
  const Code* word_codes;
  const double* edges;
  size_t n_edges;
  Code missing_code;
};

// Writes row-major codes.
void encode(const std::vector<ColumnCoder>& columns, size_t n_rows, Code* codes,
            const Workers& workers);

// For each feature in turn, the targets' sums for code -1 and then for each other code.
std::vector<double> sum_by_code(CodeMatrix codes, const Shapes& shapes, Targets targets);

}  // namespace awe
