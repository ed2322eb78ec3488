#include "prediction/additive.hpp"

#include <limits>
#include <stdexcept>

#include "core/vectors.hpp"
#include "prediction/sieve.hpp"

namespace awe {
namespace {

// A block of rows is large enough to pay for loading each branch, and small enough to stay in
// cache.
constexpr size_t kBlockBytes = 400000, kLeastBlockRows = 256, kMostBlockRows = 8192;
// Fewer rows than this are walked one at a time, through all branches at once.
constexpr size_t kFewRows = 16;
constexpr double kWorkToWalk = 10;  // simple operations, for one row in one branch

using One = std::integral_constant<size_t, 1>;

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

// `Width` is a constant for one output, which leaves no loop.
template <class Width>
void Additive::add_ends(size_t branch, const uint32_t* ends, size_t n_rows, Width width,
                        double* estimates, double* contributions) const {
  const double* values = values_.data;
  for (size_t row = 0; row < n_rows; ++row) {
    if (ends[row] == 0) continue;
    double* __restrict estimate = estimates + row * width;
    for (size_t k = 0; k < width; ++k) estimate[k] += values[ends[row] * width + k];
  }
  if (!contributions) return;
  const size_t row_size = lattice_->n_features * width;
  const size_t first_feature = walker_.first_step(branch).feature;
  for (size_t row = 0; row < n_rows; ++row, contributions += row_size) {
    uint32_t node = ends[row];
    if (node == 0) continue;
    for (uint32_t parent; (parent = walker_.parent_of(node)); node = parent) {
      double* __restrict terms = contributions + walker_.step_at(parent).feature * width;
      for (size_t k = 0; k < width; ++k) {
        terms[k] += values[node * width + k] - values[parent * width + k];
      }
    }
    double* __restrict terms = contributions + first_feature * width;
    for (size_t k = 0; k < width; ++k) terms[k] += values[node * width + k];
  }
}

// Every way of finding the ends adds a row's branches in the same order, and gives the same bits.
void Additive::estimate(CodeMatrix codes, double* estimates, double* contributions,
                        const Workers& workers) const {
  const size_t n_branches = walker_.n_branches(), n_outputs = width();
  const auto add = [&](size_t branch, const uint32_t* ends, size_t begin, size_t end) {
    double* sums = estimates + begin * n_outputs;
    double* terms = contributions ? contributions + begin * codes.n_features * n_outputs : nullptr;
    if (n_outputs == 1) return add_ends(branch, ends, end - begin, One{}, sums, terms);
    vectorized([&] { add_ends(branch, ends, end - begin, n_outputs, sums, terms); });
  };
  const Workers team = workers.for_work(kWorkToWalk * codes.n_rows * n_branches);
  const std::optional<Sieve> sieve = Sieve::plan(walker_, codes, team.n_threads);
  std::vector<std::optional<Sieve::Block>> sifted(team.n_threads);
  const size_t row_bytes = codes.n_features * sizeof(Code) + n_outputs * sizeof(double);
  const size_t most_rows =
      sieve ? Sieve::kRows : std::clamp(kBlockBytes / row_bytes, kLeastBlockRows, kMostBlockRows);
  const size_t block = std::min(most_rows, codes.n_rows / team.n_threads + 1);
  team.run_blocks(codes.n_rows, block, [&](size_t begin, size_t end, size_t worker) {
    for (size_t row = begin; row < end; ++row) {
      std::copy_n(values_.data, n_outputs, estimates + row * n_outputs);
    }
    std::vector<uint32_t> ends(std::max(end - begin, n_branches));
    if (end - begin < kFewRows) {
      for (size_t row = begin; row < end; ++row) {
        walker_.find_ends(codes.row(row), ends.data());
        for (size_t branch = 0; branch < n_branches; ++branch) {
          add(branch, &ends[branch], row, row + 1);
        }
      }
      return;
    }
    if (sieve) {
      if (!sifted[worker]) sifted[worker].emplace(*sieve);
      sifted[worker]->load(codes.slice(begin, end));
    }
    for (size_t branch = 0; branch < n_branches; ++branch) {
      if (sieve) {
        sifted[worker]->find_ends(branch, ends.data());
      } else {
        walker_.find_ends(branch, codes.slice(begin, end), ends.data());
      }
      add(branch, ends.data(), begin, end);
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
