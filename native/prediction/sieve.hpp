// Finds where a block of rows ends in each branch, with one bit for each row.
//
// Number a branch's leaves from left to right. A split's node holds the leaves from `first` up to
// `end`, and its right side starts at `middle`. The rows at or beyond `middle` are then those at
// or beyond `end` where a row goes left, and those at or beyond `first` where it goes right: one
// blend of bits for the whole block. Each such set flips one bit of the Gray code of a row's leaf.
#pragma once

#include <optional>

#include "prediction/branches.hpp"

namespace awe {

class Sieve {
 public:
  // Row r is bit r / 64 of lane r % 64, so that sixteen sets transpose to a number for each row.
  static constexpr size_t kLanes = 64, kBits = 16, kRows = kLanes * kBits;

  // None where walking these rows is quicker. Keeps a reference to the walker.
  static std::optional<Sieve> plan(const Walker& walker, CodeMatrix codes, size_t n_threads);

  struct alignas(64) RowSet {
    uint16_t lanes[kLanes];
  };

  // One thread's rows, at most `kRows` of those that were planned for.
  class Block {
   public:
    explicit Block(const Sieve& plan);
    void load(CodeMatrix codes);
    // As `Walker::find_ends`.
    void find_ends(size_t branch, uint32_t* ends);

   private:
    const Sieve& plan_;
    size_t n_rows_ = 0, n_features_ = 0;
    std::vector<RowSet> up_to_;   // for each code of each feature, the rows with no higher one
    std::vector<RowSet> beyond_;  // no rows, all rows, and then those of the split at each depth
    // Rows with a value that has no bin can stop short of a leaf, and are walked.
    std::vector<uint32_t> odd_rows_, odd_ends_;
    std::vector<Code> odd_codes_;
  };

 private:
  // A row passes a split's test if it is in an odd number of its sets from `up_to_`.
  struct Blend {
    uint32_t test, n_more_tests;
    uint16_t if_passes, otherwise, middle;  // places in `beyond_`
    uint16_t gray_bit;
  };
  // Where a branch starts in each of the lists.
  struct Start {
    size_t blend, more_test, leaf;
  };
  struct Column {
    size_t feature, first_set, n_codes;
  };

  explicit Sieve(const Walker& walker) : walker_(walker) {}
  void add_branch(size_t branch, const std::vector<Column>& columns);
  Blend tested(uint32_t set, const Column& column, uint16_t if_left, uint16_t if_right);

  const Walker& walker_;
  std::vector<Column> columns_;  // those that some split uses
  size_t n_sets_ = 1;            // the first is empty
  size_t n_places_ = 2;
  std::vector<Start> starts_{{0, 0, 0}};
  std::vector<Blend> blends_;  // parents first
  std::vector<uint32_t> more_tests_, leaves_;
};

}  // namespace awe
