#include "prediction/additive.hpp"

#include <limits>
#include <stdexcept>

#include "core/vectors.hpp"

namespace awe {
namespace {

// A block of rows is large enough to pay for loading each branch, and small enough to stay in
// cache.
constexpr size_t kBlockBytes = 400000, kLeastBlockRows = 256, kMostBlockRows = 8192;
// Fewer rows than this are walked one at a time, through all branches at once.
constexpr size_t kFewRows = 16;
constexpr double kWorkToWalk = 10;  // simple operations, for one row in one branch

}  // namespace

SharedValues::SharedValues(std::vector<double> values) : size(values.size()) {
  const auto held = std::make_shared<const std::vector<double>>(std::move(values));
  owner = held;
  data = held->data();
}

Additive::Additive(std::shared_ptr<const Lattice> lattice, SharedValues values)
    : lattice_(std::move(lattice)), walker_(*lattice_), values_(std::move(values)) {
  const double most = std::numeric_limits<double>::max();
  if (values_.size != lattice_->n_nodes() * width() ||
      !all_within(values_.data, values_.size, -most, most)) {
    throw std::invalid_argument("the lattice needs finite values for each node");
  }
}

void Additive::estimate(CodeMatrix codes, double* estimates, double* contributions,
                        const Workers& workers) const {
  const size_t n_branches = walker_.n_branches(), n_outputs = width();
  const double* values = values_.data;
  const auto add_end = [&](size_t row, uint32_t end) {
    if (end == 0) return;
    if (n_outputs == 1) {
      estimates[row] += values[end];
    } else {
      double* __restrict estimate = estimates + row * n_outputs;
      for (size_t k = 0; k < n_outputs; ++k) estimate[k] += values[end * n_outputs + k];
    }
    if (!contributions) return;
    for (uint32_t node = end; node != 0; node = walker_.parent_of(node)) {
      const size_t feature = lattice_->links[walker_.link_to(node)].feature;
      double* terms = contributions + (row * codes.n_features + feature) * n_outputs;
      for (size_t k = 0; k < n_outputs; ++k) terms[k] += term(node, k);
    }
  };
  const Workers team = workers.for_work(kWorkToWalk * codes.n_rows * n_branches);
  const size_t row_bytes = codes.n_features * sizeof(Code) + n_outputs * sizeof(double);
  const size_t block =
      std::min(std::clamp(kBlockBytes / row_bytes, kLeastBlockRows, kMostBlockRows),
               codes.n_rows / team.n_threads + 1);
  team.run_blocks(codes.n_rows, block, [&](size_t begin, size_t end, size_t) {
    for (size_t row = begin; row < end; ++row) {
      std::copy_n(values, n_outputs, estimates + row * n_outputs);
    }
    // Both orders add a row's branches in the same sequence, so they give the same bits.
    std::vector<uint32_t> ends(std::max(end - begin, n_branches));
    if (end - begin < kFewRows) {
      for (size_t row = begin; row < end; ++row) {
        walker_.find_ends(codes.row(row), ends.data());
        for (size_t branch = 0; branch < n_branches; ++branch) add_end(row, ends[branch]);
      }
      return;
    }
    for (size_t branch = 0; branch < n_branches; ++branch) {
      walker_.find_ends(branch, codes.slice(begin, end), ends.data());
      vectorized([&] {
        for (size_t row = begin; row < end; ++row) add_end(row, ends[row - begin]);
      });
    }
  });
}

Trace Additive::trace(const Code* row) const {
  std::vector<uint32_t> ends(walker_.n_branches()), nodes;
  walker_.find_ends(row, ends.data());
  for (uint32_t end : ends) {
    for (uint32_t node = end; node != 0; node = walker_.parent_of(node)) nodes.push_back(node);
  }
  std::sort(nodes.begin(), nodes.end());
  Trace trace;
  trace.width = width();
  for (uint32_t node : nodes) {
    trace.parents.push_back(walker_.parent_of(node));
    trace.links.push_back(walker_.link_to(node));
    for (size_t k = 0; k < width(); ++k) trace.contributions.push_back(term(node, k));
  }
  return trace;
}

}  // namespace awe
