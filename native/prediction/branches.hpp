// Lattices whose root has many branches, each a tree of two-way splits: joining, walking, counting.
#pragma once

#include "core/lattice.hpp"
#include "core/workers.hpp"

namespace awe {

// Puts counted branches under one root, which gets `totals`. Each branch keeps its order, and
// loses its root.
Lattice join_branches(const std::vector<const Lattice*>& branches, size_t n_features, int n_classes,
                      const std::vector<double>& totals);

// A compact copy of a lattice's conditions, for finding where rows end.
class Walker {
 public:
  // Throws std::invalid_argument unless the lattice is made of such branches.
  explicit Walker(const Lattice& lattice);

  // The split of a node.
  struct Step {
    uint32_t set;
    uint32_t left;  // the right child follows it; 0 at a leaf
    uint32_t feature;
  };

  size_t n_branches() const { return starts_.size(); }
  size_t n_splits() const { return steps_.size() / 2; }
  std::vector<bool> used_features(size_t n_features) const;
  Step first_step(size_t branch) const { return starts_[branch]; }
  Step step_at(uint32_t node) const { return steps_[node]; }
  uint32_t parent_of(uint32_t node) const { return parents_[node]; }
  // The link that leads to a node other than the root.
  uint32_t link_to(uint32_t node) const { return links_[node]; }

  // Writes the deepest node of one branch that each row meets.
  void find_ends(size_t branch, CodeMatrix codes, uint32_t* ends) const;
  // The same for one row and every branch.
  void find_ends(const Code* row, uint32_t* ends) const;

  // The lattice's `padded_sets`.
  const uint64_t* sets() const { return sets_.data(); }

  // Adds each node's `width` sums to those of its ancestors, the root aside.
  void sum_upward(double* sums, size_t width) const;

  // The sums that the rows give to each node.
  std::vector<double> count(CodeMatrix codes, Targets targets, const Workers& workers) const;

 private:
  template <class Start, class Row>
  void walk(size_t n, Start start, Row row, uint32_t* ends) const;

  std::vector<uint64_t> sets_;
  std::vector<Step> steps_, starts_;
  std::vector<uint32_t> parents_, links_;
};

}  // namespace awe
