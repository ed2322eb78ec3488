#include "prediction/shapley.hpp"

#include <array>
#include <optional>
#include <utility>

#include "core/lanes.hpp"
#include "core/vectors.hpp"

namespace awe {
namespace {

using Quad = LanesOf<double>;  // a number for each of four rows

// Rows go through the trees side by side. Many at once share the work on each split, as long as
// their worths at one depth stay in the cache.
constexpr size_t kMostQuads = 32, kMostBytesAtADepth = 1 << 16;

// A leaf is worth its term, for any row and at any point.
struct LeafWorths {
  Quad term;
  const Quad& operator[](size_t) const { return term; }
};

// `bit ? value : 0`, in a form that compilers vectorize.
double kept_if(uint64_t bit, double value) {
  uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  bits &= -bit;
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

// Rows that met the conditions so far go on to one side, unless they have no bin. All are 1 or 0.
template <class GoesLeft>
void divide_rows(size_t n_rows, const uint64_t* codes, GoesLeft goes_left, const double* has_bin,
                 const double* met, double* __restrict left, double* __restrict right) {
  for (size_t row = 0; row < n_rows; ++row) {
    const double goes_on = met[row] * has_bin[row];
    left[row] = kept_if(goes_left(codes[row]), goes_on);
    right[row] = goes_on - left[row];
  }
}

// What the default depth of a boosted model needs. As a constant it leaves no loop over points.
using ThreePoints = std::integral_constant<size_t, 3>;

// A number for each point. A copy of a few stays in registers, which no store can touch.
const Quad* by_point(const std::vector<Quad>& values, size_t) { return values.data(); }
std::array<Quad, 3> by_point(const std::vector<Quad>& values, ThreePoints) {
  return {values[0], values[1], values[2]};
}

}  // namespace

Shapley::Shapley(const Additive& trees, const std::function<Quadrature(size_t)>& gauss_legendre)
    : trees_(trees) {
  const Lattice& lattice = *trees.lattice();
  // A node on the path from the root.
  struct Step {
    uint32_t next_link, end_link;
    double size, share;
    uint16_t feature;
    Above earlier;
  };
  std::vector<Step> path{{0, lattice.first_link[1], lattice.size_of(0), 1, 0, {}}};
  std::vector<Above> last_on(lattice.n_features);
  size_t n_features = 0, most_features = 1;  // on a path
  uint32_t side = 0;                         // of the link that leads to the last step
  splits_.reserve(lattice.links.size() / 2);
  while (path.size() > 1 || path[0].next_link < path[0].end_link) {
    const Step step = path.back();
    const uint32_t depth = path.size() - 1;
    if (step.next_link == step.end_link) {
      last_on[step.feature] = step.earlier;
      n_features -= !step.earlier.depth;
      path.pop_back();
      continue;
    }
    const Link link = lattice.links[path.back().next_link++];
    const auto ratio = [&](uint32_t child) {
      return step.size > 0 ? std::clamp(lattice.size_of(child) / step.size, 0.0, 1.0) : 0;
    };
    const Above earlier = std::exchange(last_on[link.feature], {depth + 1, link.negated});
    const double share = path[earlier.depth].share;
    if (!link.negated) {
      const Above parent{depth, depth ? side : 0};
      splits_.push_back({link,
                         trees.walker().parent_of(link.child),
                         parent,
                         earlier,
                         share,
                         {ratio(link.child), ratio(link.child + 1)},
                         {lattice.is_leaf(link.child), lattice.is_leaf(link.child + 1)}});
    }
    side = link.negated;
    path.push_back({lattice.first_link[link.child], lattice.first_link[link.child + 1],
                    lattice.size_of(link.child), share * ratio(link.child), link.feature, earlier});
    n_features += !earlier.depth;
    most_features = std::max(most_features, n_features);
    depth_ = std::max<size_t>(depth_, depth + 1);
  }
  // n points are exact up to the degree 2n - 1.
  rule_ = gauss_legendre((most_features + 1) / 2);
}

// One thread's work on a block of rows. `Count` is `ThreePoints` or `size_t`.
template <class Count>
class Shapley::Pass {
 public:
  Pass(const Shapley& plan, Count n_points, size_t n_quads)
      : plan_(plan),
        n_points_(n_points),
        width_(plan.trees_.width()),
        n_quads_(n_quads),
        columns_(plan.trees_.lattice()->n_features),
        levels_(plan.depth_ + 1),
        totals_(columns_.size() * width_ * n_quads) {
    for (Column& column : columns_) {
      column.codes.resize(4 * n_quads);
      column.has_bin.assign(n_quads, 0);
    }
    for (Level& level : levels_) {
      level.known.resize(n_points);
      level.slopes.resize(n_points);
      level.reach.assign(n_quads * n_points, 1);
      for (Side& side : level.sides) {
        side.meets.assign(n_quads, 1);
        side.met_before = side.meets.data();
        side.worths.resize(width_ * n_quads * n_points);
      }
    }
  }

  void explain(CodeMatrix codes, double* values) {
    load(codes);
    std::fill(totals_.begin(), totals_.end(), 0);
    vectorized([&] {
      size_t depth = 0;
      for (const Split& split : plan_.splits_) {
        for (; depth > split.parent.depth; --depth) leave(levels_[depth]);
        enter(split, levels_[++depth]);
      }
      for (; depth; --depth) leave(levels_[depth]);
    });
    for (size_t row = 0; row < codes.n_rows; ++row) {
      for (size_t cell = 0; cell < codes.n_features * width_; ++cell) {
        *values++ = totals_[cell * n_quads_ + row / 4][row % 4];
      }
    }
  }

 private:
  struct Column {
    std::vector<uint64_t> codes;  // 0 for a value without a bin
    std::vector<Quad> has_bin;
    uint64_t highest = 0;
  };
  struct Side {
    double ratio = 1;
    std::vector<Quad> meets;   // (rows): 1 if it meets all conditions on the feature down to here
    const Quad* met_before;    // the same, without this side's
    std::vector<Quad> worths;  // (outputs, rows, points): the mean sum of the terms from here on

    auto pulls() const {
      return [meets = meets.data(), before = met_before, ratio = Quad(ratio)](size_t i) {
        return meets[i] - before[i] * ratio;
      };
    }
  };
  // The split that is open at some depth. At depth 0, all rows go left.
  struct Level {
    const Split* split = nullptr;
    std::vector<Quad> known;   // (points)
    std::vector<Quad> slopes;  // (points): the derivative of `known`, times the point's weight
    // (rows, points): the chance of getting to the split. The worths of two leaves do not depend
    // on t, so their split keeps only (rows): the sum of those chances times the slopes.
    std::vector<Quad> reach;
    Side sides[2];
  };

  void load(CodeMatrix codes) {
    for (size_t j = 0; j < codes.n_features; ++j) {
      Column& column = columns_[j];
      for (size_t row = 0; row < codes.n_rows; ++row) {
        column.codes[row] = std::max<Code>(codes.row(row)[j], 0);
        numbers_of(column.has_bin.data())[row] = codes.row(row)[j] >= 0;
      }
      column.highest = *std::max_element(column.codes.begin(), column.codes.end());
    }
  }

  void route(const Split& split, Level& level) const {
    const Column& column = columns_[split.left.feature];
    const Quad* met_before = levels_[split.earlier.depth].sides[split.earlier.side].meets.data();
    for (size_t side = 0; side < 2; ++side) {
      level.sides[side].ratio = split.ratios[side];
      level.sides[side].met_before = met_before;
    }
    const auto route_by = [&](auto goes_left) {
      divide_rows(4 * n_quads_, column.codes.data(), goes_left, numbers_of(column.has_bin.data()),
                  numbers_of(met_before), numbers_of(level.sides[0].meets.data()),
                  numbers_of(level.sides[1].meets.data()));
    };
    const uint64_t set = split.left.set, *sets = plan_.trees_.walker().sets();
    if (set < kMaxCodes) {  // a threshold, by the sign of the difference
      return route_by([=](uint64_t code) { return (code + set - kMaxCodes) >> 63; });
    }
    if (set % 64 + column.highest < 64) {
      const uint64_t word = sets[set / 64] >> set % 64;
      return route_by([=](uint64_t code) { return word >> code & 1; });
    }
    route_by([=](uint64_t code) { return sets[(set + code) >> 6] >> ((set + code) & 63) & 1; });
  }

  // Takes the chances down to a split.
  void enter(const Split& split, Level& level) {
    const size_t n_quads = n_quads_;
    const Count n_points = n_points_;
    level.split = &split;
    for (size_t q = 0; q < n_points; ++q) {
      const double t = plan_.rule_.points[q], inverse = 1 / (t + split.share * (1 - t));
      level.known[q] = t * inverse;
      level.slopes[q] = plan_.rule_.weights[q] * split.share * inverse * inverse;
    }
    route(split, level);
    const Level& parent = levels_[split.parent.depth];
    const Side& side = parent.sides[split.parent.side];
    const auto pulls = side.pulls();
    const Quad ratio = side.ratio, *above = parent.reach.data();
    const auto known = by_point(parent.known, n_points), slopes = by_point(level.slopes, n_points);
    const auto reach_at = [&](size_t i, size_t q, const Quad& pull) {
      return above[i * n_points + q] * (ratio + pull * known[q]);
    };
    Quad* reach = level.reach.data();
    if (split.is_leaf[0] && split.is_leaf[1]) {
      for (size_t i = 0; i < n_quads; ++i) {
        const Quad pull = pulls(i);
        Quad sum = reach_at(i, 0, pull) * slopes[0];
        for (size_t q = 1; q < n_points; ++q) sum += reach_at(i, q, pull) * slopes[q];
        reach[i] = sum;
      }
      return;
    }
    for (size_t i = 0; i < n_quads; ++i) {
      const Quad pull = pulls(i);
      for (size_t q = 0; q < n_points; ++q) *reach++ = reach_at(i, q, pull);
    }
  }

  // Credits a split's feature, and gives the split's worth to the side above it.
  void leave(const Level& level) {
    const Split& split = *level.split;
    for (size_t k = 0; k < width_; ++k) {
      const auto leaf = [&](size_t side) {
        return LeafWorths{plan_.trees_.term(split.left.child + side, k)};
      };
      const auto below = [&](size_t side) {
        return &level.sides[side].worths[k * n_quads_ * n_points_];
      };
      if (split.is_leaf[0]) {
        split.is_leaf[1] ? combine(level, k, leaf(0), leaf(1))
                         : combine(level, k, leaf(0), below(1));
      } else {
        split.is_leaf[1] ? combine(level, k, below(0), leaf(1))
                         : combine(level, k, below(0), below(1));
      }
    }
  }

  // The same for one output, from the worths of the two sides.
  template <class Left, class Right>
  void combine(const Level& level, size_t k, const Left lefts, const Right rights) {
    constexpr bool kTwoLeaves =
        std::is_same_v<Left, LeafWorths> && std::is_same_v<Right, LeafWorths>;
    const Split& split = *level.split;
    const size_t n_quads = n_quads_;
    const Count n_points = n_points_;
    const Quad term = plan_.trees_.term(split.node, k), *reach = level.reach.data();
    const Quad left_ratio = split.ratios[0], right_ratio = split.ratios[1];
    const auto left_pulls = level.sides[0].pulls(), right_pulls = level.sides[1].pulls();
    const auto known = by_point(level.known, n_points), slopes = by_point(level.slopes, n_points);
    Side& above = levels_[split.parent.depth].sides[split.parent.side];
    Quad* worths = &above.worths[k * n_quads * n_points];
    Quad* totals = &totals_[(split.left.feature * width_ + k) * n_quads];
    for (size_t i = 0, index = 0; i < n_quads; ++i) {
      const Quad left_pull = left_pulls(i), right_pull = right_pulls(i);
      Quad total = totals[i], gain = 0;
      for (size_t q = 0; q < n_points; ++q, ++index) {
        const Quad left = lefts[index], right = rights[index];
        gain = left_pull * left + right_pull * right;  // from knowing the feature
        worths[index] = term + left_ratio * left + right_ratio * right + gain * known[q];
        if (!kTwoLeaves) total += reach[index] * slopes[q] * gain;
      }
      totals[i] = kTwoLeaves ? total + reach[i] * gain : total;
    }
  }

  const Shapley& plan_;
  const Count n_points_;
  const size_t width_, n_quads_;
  std::vector<Column> columns_;
  std::vector<Level> levels_;
  std::vector<Quad> totals_;  // (features, outputs, rows)
};

void Shapley::explain(CodeMatrix codes, double* values, const Workers& workers) const {
  const size_t n_points = rule_.points.size(), n_worths = 2 * n_points * trees_.width();
  const Workers team = workers.for_work(1.0 * codes.n_rows * splits_.size() * n_worths);
  const size_t n_quads = std::min({kMostQuads, kMostBytesAtADepth / (n_worths * sizeof(Quad)) + 1,
                                   codes.n_rows / (4 * team.n_threads) + 1});
  const auto explain_with = [&](auto count) {
    std::vector<std::optional<Pass<decltype(count)>>> passes(team.n_threads);
    team.run_blocks(codes.n_rows, 4 * n_quads, [&](size_t begin, size_t end, size_t worker) {
      if (!passes[worker]) passes[worker].emplace(*this, count, n_quads);
      passes[worker]->explain(codes.slice(begin, end),
                              values + begin * codes.n_features * trees_.width());
    });
  };
  n_points == ThreePoints{} ? explain_with(ThreePoints{}) : explain_with(n_points);
}

}  // namespace awe
