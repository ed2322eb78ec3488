// The conditions of trees as plain arrays. docs/model-file.md defines each of them.
#pragma once

#include "core/lattice.hpp"

namespace awe {

// Where a row goes at a split. One that stops takes the value of the node that it has reached.
enum Route : uint8_t { kStop, kLeft, kRight };

// A feature's codes: n_known for its number bins and categories, then those two (-1 if absent).
struct CodeLayout {
  int n_known, other_code, missing_code;

  int n_codes() const { return n_known + (other_code >= 0) + (missing_code >= 0); }
};

// Split s divides the node parent[s] into the nodes 2s + 1 (left) and 2s + 2 (right). Node 0 is
// all rows, and each split of it starts a tree.
struct SplitArrays {
  std::vector<uint32_t> parent;
  std::vector<uint16_t> feature;
  std::vector<uint16_t> n_left;    // codes below this go left, unless the split has a set
  std::vector<int32_t> set_start;  // where the bits of the codes that go left start, or -1
  std::vector<uint8_t> sets;
  std::vector<uint8_t> missing, unseen;  // routes
};

SplitArrays splits_of(const Lattice& trees, const std::vector<CodeLayout>& layouts);

// A lattice with no sums yet. Throws std::invalid_argument unless the splits make trees over these
// features.
Lattice lattice_of(const SplitArrays& splits, const std::vector<CodeLayout>& layouts);

}  // namespace awe
