// Counts every value of every feature by class, for the rows of one combination.
#pragma once

#include "core/codes.hpp"
#include "core/vectors.hpp"
#include "core/workers.hpp"

namespace awe {

// Features with few values are stored one-hot, a byte a value, so that one vector addition counts
// a row for 64 values. The others are counted one by one.
class ValueCounter {
 public:
  ValueCounter(CodeMatrix codes, const Shapes& shapes, const Workers& workers)
      : codes_(codes), first_cell_(shapes.size()) {
    // A feature that nearly fills a vector takes an addition for each row either way.
    constexpr int kMostValues = 48;
    constexpr size_t kMostBytes = size_t{1} << 27;  // bounds the memory of the one-hot copy
    constexpr size_t kBlockRows = 4096;             // a row is little work, so a thread takes many
    std::vector<size_t> narrow;
    for (size_t feature = 0; feature < shapes.size(); ++feature) {
      const size_t n_codes = shapes[feature].n_codes;
      if (n_codes <= kMostValues && (n_cells_ + n_codes + kLanes) * codes.n_rows <= kMostBytes) {
        narrow.push_back(feature);
        first_cell_[feature] = n_cells_;
        n_cells_ += n_codes;
      } else {
        wide_.push_back(feature);
      }
    }
    n_cells_ = n_hot_ = (n_cells_ + kLanes - 1) / kLanes * kLanes;
    for (size_t feature : wide_) {
      first_cell_[feature] = n_cells_;
      n_cells_ += shapes[feature].n_codes;
    }
    hot_.resize(n_hot_ / kLanes * codes.n_rows);
    workers.run_blocks(codes.n_rows, kBlockRows, [&](size_t begin, size_t end, size_t) {
      for (size_t row = begin; row < end; ++row) {
        for (size_t feature : narrow) {
          const Code code = codes.row(row)[feature];
          if (code < 0) continue;
          const size_t cell = first_cell_[feature] + code;
          hot_[cell / kLanes * codes.n_rows + row].bytes[cell % kLanes] = 1;
        }
      }
    });
  }

  size_t n_cells() const { return n_cells_; }
  size_t first_cell(size_t feature) const { return first_cell_[feature]; }

  // Overwrites n_cells() counts.
  void count(const uint32_t* rows, size_t n_rows, int32_t* counts) const {
    std::fill_n(counts, n_cells_, 0);
    for (size_t cell = 0; cell < n_hot_; cell += kLanes) {
      const Lanes* plane = hot_.data() + cell / kLanes * codes_.n_rows;
      for (size_t begin = 0; begin < n_rows; begin += UINT8_MAX) {
        Lanes total{};
        for (size_t index = begin; index < std::min(n_rows, begin + UINT8_MAX); ++index) {
          total.add(plane[rows[index]]);
        }
        for (size_t lane = 0; lane < kLanes; ++lane) counts[cell + lane] += total.bytes[lane];
      }
    }
    if (wide_.empty()) return;
    for (size_t index = 0; index < n_rows; ++index) {
      const Code* row = codes_.row(rows[index]);
      for (size_t feature : wide_) {
        if (row[feature] >= 0) ++counts[first_cell_[feature] + row[feature]];
      }
    }
  }

 private:
  static constexpr size_t kLanes = 64;  // the bytes of the widest vector
  struct alignas(kLanes) Lanes {
    uint8_t bytes[kLanes];

    void add(const Lanes& other) {
#ifdef __GNUC__
      using Vector = uint8_t __attribute__((vector_size(kLanes), may_alias));
      *reinterpret_cast<Vector*>(bytes) += *reinterpret_cast<const Vector*>(other.bytes);
#else
      for (size_t lane = 0; lane < kLanes; ++lane) bytes[lane] += other.bytes[lane];
#endif
    }
  };

  CodeMatrix codes_;
  std::vector<size_t> first_cell_, wide_;
  std::vector<Lanes> hot_;
  size_t n_cells_ = 0, n_hot_ = 0;
};

}  // namespace awe
