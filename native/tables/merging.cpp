#include "tables/merging.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace awe {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// The costs of joining each slice of an axis to the one before, and the least of them.
class Costs {
 public:
  explicit Costs(size_t n) : n_(n), tree_(2 * n, {kNever, 0}) {}

  void set(int position, double cost) {
    size_t node = n_ + position;
    tree_[node] = {cost, position};
    for (node /= 2; node > 0; node /= 2)
      tree_[node] = std::min(tree_[2 * node], tree_[2 * node + 1]);
  }
  const std::pair<double, int>& least() const { return tree_[1]; }

 private:
  size_t n_;
  std::vector<std::pair<double, int>> tree_;
};

class Merger {
 public:
  Merger(const Sides& sides, size_t width, std::vector<double> weights, std::vector<double> values)
      : sides_(sides), width_(width), weights_(std::move(weights)), values_(std::move(values)) {
    size_t stride = n_cells_ = weights_.size();
    for (const Side& side : sides) {
      strides_.push_back(stride /= side.size);
      std::vector<int>& left = left_.emplace_back(side.size);
      std::iota(left.begin(), left.end(), 0);
      costs_.emplace_back(side.size);
    }
    for (size_t axis = 0; axis < sides.size(); ++axis) price(axis, 1, sides[axis].size);
  }

  bool can_join() const { return n_cells_ > size_t{1} << sides_.size(); }

  // What it costs to give every cell that is left the mean of all.
  double spread() const {
    std::vector<size_t> cells;
    for (size_t start : starts_of(0)) {
      for (int position : left_[0]) cells.push_back(start + position * strides_[0]);
    }
    double total = 0, cost = 0;
    for (size_t a : cells) {
      total += weights_[a];
      for (size_t b : cells) cost += weights_[a] * weights_[b] * squared_gap(a, b) / 2;
    }
    return cost / total;
  }

  Join join_cheapest() {
    size_t axis = 0;
    const auto for_each_saved = [&](size_t a) {
      return left_[a].size() > 2 ? costs_[a].least().first * left_[a].size() : kNever;
    };
    for (size_t other = 1; other < sides_.size(); ++other) {
      if (for_each_saved(other) < for_each_saved(axis)) axis = other;
    }
    const auto [cost, position] = costs_[axis].least();
    std::vector<int>& left = left_[axis];
    const size_t index = std::lower_bound(left.begin(), left.end(), position) - left.begin();
    for_each_pair(axis, index, starts_of(axis), [&](size_t to, size_t from) {
      const double share = weights_[from] / (weights_[to] += weights_[from]);
      for (size_t k = 0; k < width_; ++k) {
        values_[to * width_ + k] += share * (values_[from * width_ + k] - values_[to * width_ + k]);
      }
    });
    n_cells_ -= n_cells_ / left.size();
    left.erase(left.begin() + index);
    costs_[axis].set(position, kNever);
    for (size_t other = 0; other < sides_.size(); ++other) {
      if (other == axis) price(axis, std::max<size_t>(index - 1, 1), index + 1);
      if (other != axis) price(other, 1, left_[other].size());
    }
    return {static_cast<int>(axis), position, cost, n_cells_};
  }

 private:
  double squared_gap(size_t a, size_t b) const {
    double squares = 0;
    for (size_t k = 0; k < width_; ++k) {
      const double gap = values_[a * width_ + k] - values_[b * width_ + k];
      squares += gap * gap;
    }
    return squares;
  }

  // The cells of the first slice of an axis.
  std::vector<size_t> starts_of(size_t axis) const {
    std::vector<size_t> starts{0};
    for (size_t other = 0; other < sides_.size(); ++other) {
      if (other == axis) continue;
      const size_t n = starts.size();
      for (size_t index = 1; index < left_[other].size(); ++index) {
        for (size_t i = 0; i < n; ++i) {
          starts.push_back(starts[i] + left_[other][index] * strides_[other]);
        }
      }
    }
    return starts;
  }

  template <class Visit>
  void for_each_pair(size_t axis, size_t index, const std::vector<size_t>& starts,
                     Visit visit) const {
    const size_t before = left_[axis][index - 1] * strides_[axis];
    const size_t after = left_[axis][index] * strides_[axis];
    for (size_t start : starts) visit(start + before, start + after);
  }

  void price(size_t axis, size_t first, size_t last) {
    const std::vector<int>& left = left_[axis];
    const std::vector<size_t> starts = starts_of(axis);
    for (size_t index = first; index < std::min(last, left.size()); ++index) {
      if (left[index] == sides_[axis].n_ordered) continue;
      double cost = 0;
      for_each_pair(axis, index, starts, [&](size_t a, size_t b) {
        cost += squared_gap(a, b) * weights_[a] * weights_[b] / (weights_[a] + weights_[b]);
      });
      costs_[axis].set(left[index], cost);
    }
  }

  const Sides& sides_;
  size_t width_, n_cells_;
  std::vector<double> weights_, values_;  // a joined cell is kept where its first part was
  std::vector<size_t> strides_;
  std::vector<std::vector<int>> left_;  // the positions at which each axis's slices start
  std::vector<Costs> costs_;
};

}  // namespace

std::vector<Join> order_joins(const Sides& sides, size_t width, std::vector<double> weights,
                              std::vector<double> values) {
  Merger merger(sides, width, std::move(weights), std::move(values));
  std::vector<Join> joins;
  while (merger.can_join()) joins.push_back(merger.join_cheapest());
  joins.push_back({-1, 0, merger.spread(), 0});
  return joins;
}

}  // namespace awe
