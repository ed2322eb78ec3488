#include "prediction/shapley.hpp"

#include <optional>
#include <utility>

#include "core/quad.hpp"
#include "core/vectors.hpp"

namespace awe {
namespace {

// Rows go through the trees side by side. Many at once share the work on each split, as long as
// their sums at one depth stay in the cache.
constexpr size_t kMostQuads = 32, kMostBytesAtADepth = 1 << 16;

// Where a row goes at a split if its feature is known. It may have no bin, or may have left the
// path already, at an earlier split on that feature. Tables have a number for each, in this order.
constexpr uint64_t kLeft = Places::of(0), kRight = Places::of(1), kNeither = Places::of(2),
                   kGone = Places::of(3);

}  // namespace

Shapley::Shapley(const Additive& trees) : trees_(trees) {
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
  size_t n_features = 0;
  uint32_t side = 0;  // of the link that leads to the last step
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
      splits_.push_back({link, parent, earlier, share, {ratio(link.child), ratio(link.child + 1)}});
    }
    side = link.negated;
    path.push_back({lattice.first_link[link.child], lattice.first_link[link.child + 1],
                    lattice.size_of(link.child), share * ratio(link.child), link.feature, earlier});
    n_features += !earlier.depth;
    most_features_ = std::max(most_features_, n_features);
    depth_ = std::max<size_t>(depth_, depth + 1);
  }
}

// One thread's work on a block of rows. Every array of rows has them last, four to a quad.
template <class Quad>
class Shapley::Pass {
 public:
  Pass(const Shapley& plan, const Quadrature& rule, size_t n_quads)
      : plan_(plan),
        rule_(rule),
        n_points_(rule.points.size()),
        width_(plan.trees_.width()),
        n_quads_(n_quads),
        columns_(plan.trees_.lattice()->n_features * 4 * n_quads),
        levels_(plan.depth_ + 1),
        totals_(plan.trees_.lattice()->n_features * width_ * n_quads) {
    for (Level& level : levels_) {
      level.ways.assign(n_quads, {kLeft, kLeft, kLeft, kLeft});
      level.sides.assign(2 * n_points_, {{1, 1, 1, 1}, {0, 0, 0, 0}});
      level.reach.assign(n_points_ * n_quads, {1, 1, 1, 1});
      level.sums.resize(width_ * n_points_ * n_quads);
    }
  }

  void explain(CodeMatrix codes, double* values) {
    for (size_t row = 0; row < codes.n_rows; ++row) {
      for (size_t j = 0; j < codes.n_features; ++j) {
        columns_[j * 4 * n_quads_ + row] = codes.row(row)[j];
      }
    }
    std::fill(totals_.begin(), totals_.end(), Quad{0, 0, 0, 0});
    vectorized([&] {
      size_t depth = 0;
      for (const Split& split : plan_.splits_) {
        for (; depth > split.parent.depth; --depth) leave(depth);
        route(split, levels_[++depth]);
        enter(split, levels_[depth]);
      }
      for (; depth; --depth) leave(depth);
    });
    for (size_t row = 0; row < codes.n_rows; ++row) {
      for (size_t cell = 0; cell < codes.n_features * width_; ++cell) {
        *values++ = totals_[cell * n_quads_ + row / 4].values[row % 4];
      }
    }
  }

 private:
  // One side of a split at one value of t, as tables by the way that a row goes.
  struct Side {
    Quad factor;  // the chance of going on to this side
    Quad gain;    // what knowing the feature adds, relative to that chance and to earlier splits
  };
  // The split that is open at some depth.
  struct Level {
    size_t feature = 0, side_above = 0;
    std::vector<Places> ways;
    std::vector<Side> sides;  // (points, 2)
    std::vector<Quad> reach;  // (points): the chance of getting to the split
    std::vector<Quad> sums;   // (outputs, points): of chance times term, over the nodes below
  };

  Quad* totals_of(size_t feature, size_t k) { return &totals_[(feature * width_ + k) * n_quads_]; }

  void route(const Split& split, Level& level) const {
    const size_t n_rows = 4 * n_quads_;
    const int64_t* __restrict codes = &columns_[split.left.feature * n_rows];
    const uint64_t* __restrict before = levels_[split.earlier.depth].ways[0].halves;
    uint64_t* __restrict ways = level.ways[0].halves;
    const uint64_t onward = Places::of(split.earlier.side);
    const auto route_by = [=](auto goes_left) {
      for (size_t row = 0; row < n_rows; ++row) {
        const uint64_t side = goes_left(std::max<int64_t>(codes[row], 0)) ? kLeft : kRight;
        ways[row] = before[row] != onward ? kGone : codes[row] < 0 ? kNeither : side;
      }
    };
    const uint32_t set = split.left.set;
    if (set < kMaxCodes) return route_by([=](int64_t code) { return code + set < kMaxCodes; });
    const uint64_t* sets = plan_.trees_.walker().sets();
    route_by([=](int64_t code) { return sets[(set + code) >> 6] >> ((set + code) & 63) & 1; });
  }

  void tabulate(const Split& split, size_t q, Side* sides) const {
    const double t = rule_.points[q], weight = rule_.weights[q];
    const double inverse = 1 / (split.share + (1 - split.share) * t);
    const double slope = (1 - split.share) * inverse, lost = weight * (1 / (t - 1) - slope);
    for (size_t side = 0; side < 2; ++side) {
      const double ratio = split.ratios[side], z = split.share * ratio, chance = z + (1 - z) * t;
      const double met = chance * inverse, unmet = z * (1 - t) * inverse;
      const double gained = weight * ((1 - z) / chance - slope);
      sides[side] = side ? Side{{unmet, met, unmet, ratio}, {lost, gained, lost, 0}}
                         : Side{{met, unmet, unmet, ratio}, {gained, lost, lost, 0}};
    }
  }

  // Takes the chances down to a split, and counts the terms of its two children.
  void enter(const Split& split, Level& level) {
    const size_t n_quads = n_quads_;
    const Level& parent = levels_[split.parent.depth];
    level.feature = split.left.feature;
    level.side_above = split.parent.side;
    const Places *ways = level.ways.data(), *ways_above = parent.ways.data();
    for (size_t q = 0; q < n_points_; ++q) tabulate(split, q, &level.sides[2 * q]);
    for (size_t q = 0; q < n_points_; ++q) {
      const Side* sides = &level.sides[2 * q];
      const Quad factor = parent.sides[2 * q + split.parent.side].factor;
      const Quad* above = &parent.reach[q * n_quads];
      Quad* reach = &level.reach[q * n_quads];
      for (size_t i = 0; i < n_quads; ++i) reach[i] = above[i] * factor.at(ways_above[i]);
      for (size_t k = 0; k < width_; ++k) {
        const Quad left = sides[0].factor * plan_.trees_.term(split.left.child, k);
        const Quad right = sides[1].factor * plan_.trees_.term(split.left.child + 1, k);
        const Quad terms = left + right, gains = left * sides[0].gain + right * sides[1].gain;
        Quad *sums = &level.sums[(k * n_points_ + q) * n_quads],
             *totals = totals_of(level.feature, k);
        for (size_t i = 0; i < n_quads; ++i) {
          const Quad chance = reach[i];
          const Places way = ways[i];
          sums[i] = chance * terms.at(way);
          totals[i] = totals[i] + chance * gains.at(way);
        }
      }
    }
  }

  // Counts all that is below a split for the feature of the split above.
  void leave(size_t depth) {
    if (depth == 1) return;
    const size_t n_quads = n_quads_;
    const Level& level = levels_[depth];
    Level& parent = levels_[depth - 1];
    const Places* ways = parent.ways.data();
    for (size_t k = 0; k < width_; ++k) {
      Quad* totals = totals_of(parent.feature, k);
      for (size_t q = 0; q < n_points_; ++q) {
        const Quad gain = parent.sides[2 * q + level.side_above].gain;
        const Quad* sums = &level.sums[(k * n_points_ + q) * n_quads];
        Quad* above = &parent.sums[(k * n_points_ + q) * n_quads];
        for (size_t i = 0; i < n_quads; ++i) {
          const Quad sum = sums[i];
          totals[i] = totals[i] + sum * gain.at(ways[i]);
          above[i] = above[i] + sum;
        }
      }
    }
  }

  const Shapley& plan_;
  const Quadrature& rule_;
  const size_t n_points_, width_, n_quads_;
  std::vector<int64_t> columns_;  // (features): the codes
  std::vector<Level> levels_;
  std::vector<Quad> totals_;  // (features, outputs)
};

void Shapley::explain(CodeMatrix codes, const Quadrature& rule, double* values,
                      const Workers& workers) const {
  const size_t n_sums = rule.points.size() * trees_.width();
  const Workers team = workers.for_work(1.0 * codes.n_rows * splits_.size() * n_sums);
  const size_t n_quads =
      std::min({kMostQuads, kMostBytesAtADepth / (n_sums * sizeof(PlainQuad)) + 1,
                codes.n_rows / (4 * team.n_threads) + 1});
  const auto explain_with = [&](auto quad) {
    std::vector<std::optional<Pass<decltype(quad)>>> passes(team.n_threads);
    team.run_blocks(codes.n_rows, 4 * n_quads, [&](size_t begin, size_t end, size_t worker) {
      if (!passes[worker]) passes[worker].emplace(*this, rule, n_quads);
      passes[worker]->explain(codes.slice(begin, end),
                              values + begin * codes.n_features * trees_.width());
    });
  };
  if (best_vectors() == Vectors::kPortable) return explain_with(PlainQuad{});
  explain_with(VectorQuad{});
}

}  // namespace awe
