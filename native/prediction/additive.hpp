// Predicts and explains with branches whose nodes hold fixed values: averaged or boosted.
#pragma once

#include <memory>

#include "prediction/branches.hpp"

namespace awe {

// Two classes need one output, that of the second. A number needs one too.
inline size_t n_outputs(int n_classes) { return n_classes > 2 ? n_classes : 1; }

// Numbers that never change, and a share in whatever holds them.
struct SharedValues {
  SharedValues(std::vector<double> values);
  SharedValues(std::shared_ptr<const void> owner, const double* data, size_t size)
      : owner(std::move(owner)), data(data), size(size) {}

  std::shared_ptr<const void> owner;
  const double* data;
  size_t size;
};

// A row's estimate is the root's value plus, for each branch, the value of the node where the row
// ends. A link contributes its child's value less its parent's (0, for the root).
class Additive {
 public:
  Additive(std::shared_ptr<const Lattice> lattice, SharedValues values);

  const std::shared_ptr<const Lattice>& lattice() const { return lattice_; }
  const Walker& walker() const { return walker_; }
  const SharedValues& values() const { return values_; }
  size_t width() const { return n_outputs(lattice_->n_classes); }

  // Writes (rows, outputs). If `contributions` is not null, adds each link's term to it
  // (rows, features, outputs).
  void estimate(CodeMatrix codes, double* estimates, double* contributions,
                const Workers& workers) const;
  Trace trace(const Code* row) const;

  // What the link to a node adds to one output.
  double term(uint32_t node, size_t k) const {
    const uint32_t parent = walker_.parent_of(node);
    return values_.data[node * width() + k] - (parent ? values_.data[parent * width() + k] : 0.0);
  }

 private:
  template <class Width>
  void add_ends(size_t branch, const uint32_t* ends, size_t n_rows, Width width, double* estimates,
                double* contributions) const;

  std::shared_ptr<const Lattice> lattice_;
  Walker walker_;
  SharedValues values_;
};

}  // namespace awe
