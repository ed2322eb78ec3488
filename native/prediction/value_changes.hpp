// Nodes' values as changes from their parents'. In an averaged tree, a class with no rows at a node
// keeps its value in all nodes below, so with many classes most values are repeats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace awe {

// Lines of `width` values: the root's, then those of the two children of each `parent[split]`.
// A node's flags have a bit for each of its values, lowest first, and fill whole bytes.
struct ValueLines {
  const uint32_t* parent;
  size_t n_splits, width;

  size_t n_nodes() const { return 2 * n_splits + 1; }
  size_t n_flag_bytes() const { return (width + 7) / 8; }
  // Where the line of a node's parent starts. Throws unless that comes before the node's own.
  size_t start_above(size_t node) const;
};

// Flags the root's values and each that differs from its parent's in any bit, and copies those to
// `changes`. Returns their number, or nothing if that is more than `most`, for which and one more
// line `changes` must have room.
std::optional<size_t> find_changes(ValueLines lines, const double* values, size_t most,
                                   uint8_t* flags, double* changes);

// The reverse. Throws unless there is a change for each flag.
void apply_changes(ValueLines lines, const uint8_t* flags, const double* changes, size_t n_changes,
                   double* values);

}  // namespace awe
