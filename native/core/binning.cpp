#include "core/binning.hpp"

#include <cmath>
#include <cstring>

namespace awe {
namespace {

// Gaps in this range need only the powers of ten that are exact.
constexpr double kLeastGap = 1e-21, kMostGap = 1e21;
// Keeps rounding from deciding whether a gap reaches a power of ten, or which way a half goes.
constexpr double kNudge = 0.001;
// An edge may fall anywhere within this part of a share from its aim, which lets it be short.
constexpr double kEdgeLeeway = 0.25;

// Powers of ten up to 1e22 are exact, so one multiplication or division by them gives the double
// nearest to the decimal number.
double power_of_ten(int exponent) {
  double power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

// A short number in [low, high), near the middle.
double short_number(double low, double high) {
  const double gap = high - low, middle = low + gap / 2;
  if (!std::isfinite(gap) || gap < kLeastGap || gap > kMostGap) return middle < high ? middle : low;
  const int fitting = static_cast<int>(std::floor(std::log10(gap * (1 + kNudge))));
  for (int exponent = fitting + 1; exponent >= fitting - 1; --exponent) {
    const double power = power_of_ten(std::abs(exponent));
    const double steps =
        std::ceil((exponent < 0 ? middle * power : middle / power) - (0.5 + kNudge));
    const double number = (exponent < 0 ? steps / power : steps * power) + 0.0;
    const bool central = exponent <= fitting || std::abs(number - middle) <= gap / 4;
    if (central && low <= number && number < high) return number;
  }
  return low;
}

}  // namespace

std::vector<double> short_edges(const double* values, const double* weights, size_t n, int n_bins) {
  std::vector<double> distinct, below;  // below[i] is the weight up to and including distinct[i]
  double total = 0;
  for (size_t i = 0; i < n; ++i) {
    total += weights ? weights[i] : 1.0;
    if (i + 1 == n || values[i + 1] != values[i]) {
      distinct.push_back(values[i]);
      below.push_back(total);
    }
  }
  std::vector<double> edges;
  const auto reaching = [&](size_t from, double weight) -> size_t {
    return std::lower_bound(below.begin() + from, below.end(), weight) - below.begin();
  };
  // Each bin aims at an equal share of what is left, so a heavy value wastes no bins.
  for (size_t first = 0; first + 1 < distinct.size() && n_bins > 1; --n_bins) {
    size_t last = first, next = first + 1;
    if (distinct.size() - first > static_cast<size_t>(n_bins)) {
      const double done = first ? below[first - 1] : 0, share = (total - done) / n_bins;
      last = reaching(first, done + (1 - kEdgeLeeway) * share);
      next = reaching(last, done + (1 + kEdgeLeeway) * share);
      const bool heavy = last > first && below[last] - below[last - 1] > share;
      if (heavy || last + 1 >= distinct.size()) next = last--;
      next = std::min(std::max(next, last + 1), distinct.size() - 1);
    }
    edges.push_back(short_number(distinct[last], distinct[next]));
    first =
        std::upper_bound(distinct.begin() + last, distinct.end(), edges.back()) - distinct.begin();
  }
  return edges;
}

void encode(const std::vector<ColumnCoder>& columns, size_t n_rows, Code* codes,
            const Workers& workers) {
  constexpr size_t kBlock = 256;  // rows, whose codes stay in cache while each column is written
  constexpr double kWorkOfACell = 10;  // rough operations, which decide whether threads pay
  const size_t stride = columns.size();
  workers.for_work(kWorkOfACell * n_rows * stride)
      .run_blocks(n_rows, kBlock, [&](size_t begin, size_t end, size_t) {
        const size_t n = end - begin;
        double values[kBlock];
        uint32_t bins[kBlock];
        for (size_t feature = 0; feature < stride; ++feature) {
          const ColumnCoder& column = columns[feature];
          Code* out = codes + begin * stride + feature;
          if (column.numbers) {
            for (size_t i = 0; i < n; ++i) {
              const ptrdiff_t offset = static_cast<ptrdiff_t>(begin + i) * column.number_stride;
              std::memcpy(&values[i], column.numbers + offset, sizeof(double));
              bins[i] = 0;
            }
            // All rows take each step of the binary search together, so no step waits for another.
            for (size_t left = column.n_edges + 1; left > 1; left -= left / 2) {
              const uint32_t half = left / 2;
              const double* probes = column.edges + half - 1;
              for (size_t i = 0; i < n; ++i) bins[i] += probes[bins[i]] < values[i] ? half : 0;
            }
            for (size_t i = 0; i < n; ++i) {
              out[i * stride] = std::isnan(values[i]) ? column.missing_code : bins[i];
            }
          } else {
            for (size_t i = 0; i < n; ++i) out[i * stride] = column.missing_code;
          }
          if (!column.word_ids) continue;
          for (size_t i = 0; i < n; ++i) {
            const int32_t id = column.word_ids[begin + i];
            if (id >= 0) out[i * stride] = column.word_codes[id];
          }
        }
      });
}

std::vector<double> sum_by_code(CodeMatrix codes, const Shapes& shapes, Targets targets) {
  std::vector<size_t> starts{0};
  for (const FeatureShape& shape : shapes) starts.push_back(starts.back() + shape.n_codes + 1);
  const size_t width = targets.n_sums();
  std::vector<double> sums(starts.back() * width);
  for (size_t row = 0; row < codes.n_rows; ++row) {
    const double value = targets.values[row], weight = targets.weight(row);
    const Targets one_row{&value, &weight, targets.n_classes};
    for (size_t j = 0; j < codes.n_features; ++j) {
      one_row.add_to(&sums[(starts[j] + 1 + codes.row(row)[j]) * width], 0);
    }
  }
  return sums;
}

}  // namespace awe
