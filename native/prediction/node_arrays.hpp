// Trees as plain arrays with an entry for each node. docs/model-file.md defines each of them.
#pragma once

#include "prediction/additive.hpp"

namespace awe {

// Where a row goes at a split. One that stops takes the value of the node that it has reached.
enum Route : uint8_t { kStop, kLeft, kRight };

// A feature's codes: n_known for its number bins and categories, then those two (-1 if absent).
struct CodeLayout {
  int n_known, other_code, missing_code;

  int n_codes() const { return n_known + (other_code >= 0) + (missing_code >= 0); }
};

// Each tree is a run of nodes that starts with its root.
struct NodeArrays {
  std::vector<uint32_t> roots;
  std::vector<uint32_t> left;  // 0 at a leaf; the right child follows the left
  std::vector<uint16_t> feature;
  std::vector<uint16_t> n_left;    // codes below this go left, unless the split has a set
  std::vector<int32_t> set_start;  // where the bits of the codes that go left start, or -1
  std::vector<uint8_t> sets;
  std::vector<uint8_t> missing, unseen;  // routes
  std::vector<double> values;            // (nodes, outputs); 0 at a root
  std::vector<double> sums;              // (nodes, sums)
  std::vector<double> base, totals;      // the values and sums of all rows
};

NodeArrays to_node_arrays(const Additive& trees, const std::vector<CodeLayout>& layouts);

// Throws std::invalid_argument unless the arrays are sound trees over these features.
Additive from_node_arrays(const NodeArrays& nodes, const std::vector<CodeLayout>& layouts,
                          int n_classes);

}  // namespace awe
