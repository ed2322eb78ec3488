#include "tables/isotonic.hpp"

#include <algorithm>

namespace awe {
namespace {

// Calls visit(first, stride, n) for each run of cells that must not fall as it goes.
template <class Visit>
void for_each_run(const Sides& sides, size_t n_cells, Visit visit) {
  std::ptrdiff_t stride = n_cells;
  for (const Side& side : sides) {
    const std::ptrdiff_t span = stride;
    stride /= side.size;
    if (!side.direction || side.n_ordered < 2) continue;
    const std::ptrdiff_t start = side.direction > 0 ? 0 : (side.n_ordered - 1) * stride;
    for (size_t outer = 0; outer < n_cells; outer += span) {
      for (std::ptrdiff_t inner = 0; inner < stride; ++inner) {
        visit(outer + inner + start, stride * side.direction, side.n_ordered);
      }
    }
  }
}

struct Pool {
  double mean, weight;
  int n_cells;
};

}  // namespace

bool has_rule(const Sides& sides) {
  return std::any_of(sides.begin(), sides.end(), [](const Side& side) { return side.direction; });
}

void make_monotonic(const Sides& sides, const std::vector<double>& weights,
                    std::vector<double>& values) {
  std::vector<Pool> pools;
  for_each_run(sides, values.size(), [&](std::ptrdiff_t cell, std::ptrdiff_t stride, int n) {
    pools.clear();
    for (int i = 0; i < n; ++i) {
      Pool pool{values[cell + i * stride], weights[cell + i * stride], 1};
      for (; !pools.empty() && pools.back().mean > pool.mean; pools.pop_back()) {
        const Pool& last = pools.back();
        pool.weight += last.weight;
        pool.mean += (last.mean - pool.mean) * (last.weight / pool.weight);
        pool.n_cells += last.n_cells;
      }
      pools.push_back(pool);
    }
    for (const Pool& pool : pools) {
      for (int i = 0; i < pool.n_cells; ++i, cell += stride) values[cell] = pool.mean;
    }
  });
  // Pooling along one axis can undo another's order. Running extremes never do.
  std::vector<double> highs = values, &lows = values;
  for_each_run(sides, values.size(), [&](std::ptrdiff_t first, std::ptrdiff_t stride, int n) {
    for (int i = 1; i < n; ++i) {
      const std::ptrdiff_t up = first + i * stride, down = first + (n - 1 - i) * stride;
      highs[up] = std::max(highs[up], highs[up - stride]);
      lows[down] = std::min(lows[down], lows[down + stride]);
    }
  });
  for (size_t cell = 0; cell < values.size(); ++cell) values[cell] = (lows[cell] + highs[cell]) / 2;
}

}  // namespace awe
