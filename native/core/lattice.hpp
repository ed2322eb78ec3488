// The one structure behind every lattice model: combinations, their sums, and the links between.
#pragma once

#include "core/codes.hpp"

namespace awe {

// A link adds one condition: the row's code for `feature` is in a set or, if negated, is not.
// The set is the run of bits that starts at `set` in the lattice's pool.
struct Link {
  uint32_t child;
  uint32_t set;
  uint16_t feature;
  uint16_t negated;
};

// The pool is read as if it followed a run of ones and a lone one. Sliding along those gives each
// threshold and each single code, so only sets of categories take up room.
constexpr uint32_t kSharedWords = 3 * kMaxCodes / 64;
constexpr size_t kMostSetWords = size_t{1} << 25;
constexpr uint32_t codes_up_to(uint32_t code) { return kMaxCodes - 1 - code; }
constexpr uint32_t only_code(uint32_t code) { return 2 * kMaxCodes - code; }

inline uint32_t bit_at(const uint64_t* sets, uint32_t position) {
  return sets[position >> 6] >> (position & 63) & 1;
}

// Node 0 is the root, and a child's number is above its parents'.
struct Lattice {
  size_t n_features = 0;
  int n_classes = 0;
  std::vector<uint32_t> first_link{0};  // a node's links end where the next node's start
  std::vector<Link> links;
  std::vector<uint64_t> sets;
  std::vector<double> sums;

  size_t n_nodes() const { return first_link.size() - 1; }
  size_t n_sums() const { return Targets{nullptr, nullptr, n_classes}.n_sums(); }
  bool is_leaf(size_t node) const { return first_link[node] == first_link[node + 1]; }
  const double* sums_of(size_t node) const { return sums.data() + node * n_sums(); }

  // The summed weight of a node's training rows.
  double size_of(size_t node) const {
    const double* counts = sums_of(node);
    double size = counts[0];
    for (int k = 1; k < n_classes; ++k) size += counts[k];
    return size;
  }

  bool meets(const Link& link, uint32_t code) const {
    const size_t position = size_t{link.set} + code, in_pool = position - kSharedWords * 64;
    const bool in_set = position < kMaxCodes || position == only_code(0) ||
                        (in_pool < sets.size() * 64 && bit_at(sets.data(), in_pool));
    return in_set != static_cast<bool>(link.negated);
  }

  // The shared sets, then the pool, then room to read a word from any code on without a check.
  std::vector<uint64_t> padded_sets() const;

  // Throws std::invalid_argument unless every index is in range and there is no cycle.
  void validate() const;
};

// Moves a link's set to where its pool was appended to a pool of `n_words` words.
inline void shift_set(Link& link, size_t n_words) {
  if (link.set >= kSharedWords * 64) link.set += static_cast<uint32_t>(n_words) * 64;
}

// The links that one row meets, parents before children, with `width` numbers for each.
struct Trace {
  size_t width = 0;
  std::vector<uint32_t> parents, links;
  std::vector<double> contributions;
  // The published weighting only: what flows along each link, and the estimate of its child.
  std::vector<double> flows, estimates;
};

}  // namespace awe
