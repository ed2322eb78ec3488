// Makes one round's steps follow monotonic advice, softly or for certain.
#pragma once

#include <cstddef>
#include <vector>

namespace awe {

// One node of a binary tree. Children come after their parent.
struct OrderedNode {
  int left, right;  // -1 at a leaf; the left holds the smaller values
  int direction;    // +1 if the right should be higher, -1 if lower, else 0
  double size;
};

// A split that went against its advice, with the mean step on each side.
struct Violation {
  size_t node;
  double left_before, right_before, left_after, right_after;
};

// KiGB's leaf correction (Kokel, Odom, Yang and Natarajan, AAAI 2020). An inner node moves by the
// mean correction of its leaves.
std::vector<Violation> apply_advice(const std::vector<OrderedNode>& tree, double strength,
                                    double margin, std::vector<double>& values);

// Passes bounds down the tree, so that nothing on a split's low side exceeds its high side.
void enforce_bounds(const std::vector<OrderedNode>& tree, std::vector<double>& values);

}  // namespace awe
