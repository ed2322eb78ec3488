#include "boosting/monotonic.hpp"

#include <algorithm>
#include <limits>

namespace awe {
namespace {

std::vector<double> leaf_means(const std::vector<OrderedNode>& tree, std::vector<double> values) {
  for (size_t index = tree.size(); index-- > 0;) {
    const OrderedNode& node = tree[index];
    if (node.left < 0) continue;
    const double left = tree[node.left].size, right = tree[node.right].size;
    values[index] = (left * values[node.left] + right * values[node.right]) / (left + right);
  }
  return values;
}

}  // namespace

std::vector<Violation> apply_advice(const std::vector<OrderedNode>& tree, double strength,
                                    double margin, std::vector<double>& values) {
  const std::vector<double> before = leaf_means(tree, values);
  std::vector<double> corrections(tree.size());
  std::vector<size_t> violated;
  for (size_t index = 0; index < tree.size(); ++index) {
    const OrderedNode& node = tree[index];
    if (node.left < 0) continue;
    corrections[node.left] = corrections[node.right] = corrections[index];
    const double excess = node.direction * (before[node.left] - before[node.right]) - margin;
    if (node.direction == 0 || excess <= 0) continue;
    const double push = node.direction * strength * excess / 2;
    corrections[node.left] -= push / tree[node.left].size;
    corrections[node.right] += push / tree[node.right].size;
    violated.push_back(index);
  }
  corrections = leaf_means(tree, corrections);
  for (size_t index = 0; index < tree.size(); ++index) values[index] += corrections[index];
  std::vector<Violation> violations;
  for (size_t index : violated) {
    const int left = tree[index].left, right = tree[index].right;
    violations.push_back({index, before[left], before[right], before[left] + corrections[left],
                          before[right] + corrections[right]});
  }
  return violations;
}

void enforce_bounds(const std::vector<OrderedNode>& tree, std::vector<double>& values) {
  constexpr double kNoBound = std::numeric_limits<double>::infinity();
  std::vector<double> lower(tree.size(), -kNoBound), upper(tree.size(), kNoBound);
  for (size_t index = 0; index < tree.size(); ++index) {
    const OrderedNode& node = tree[index];
    values[index] = std::clamp(values[index], lower[index], upper[index]);
    if (node.left < 0) continue;
    lower[node.left] = lower[node.right] = lower[index];
    upper[node.left] = upper[node.right] = upper[index];
    if (node.direction == 0) continue;
    const int low = node.direction > 0 ? node.left : node.right;
    const int high = node.direction > 0 ? node.right : node.left;
    // Sides in the wrong order meet at their weighted mean, so that the larger moves less.
    const double low_share =
        values[low] > values[high] ? tree[low].size / (tree[low].size + tree[high].size) : 0.5;
    const double middle = low_share * values[low] + (1 - low_share) * values[high];
    upper[low] = lower[high] = std::clamp(middle, lower[index], upper[index]);
  }
}

}  // namespace awe
