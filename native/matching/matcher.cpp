#include "matching/matcher.hpp"

#include <cmath>
#include <map>
#include <stdexcept>

#include "core/vectors.hpp"

namespace awe {
namespace {

// A graded cell is sketched in at most so many steps, so that several distances fit in a byte.
constexpr int kMostSteps = 63;
// A row's distance is summed in 16 bits, which leaves each feature two steps or more.
constexpr int kMostDistance = UINT16_MAX - 1;
constexpr size_t kMostFeatures = kMostDistance / 2;
// Cells are sketched through an int, and levels must stay far coarser than a score's rounding.
constexpr double kLargestCell = 1e9, kLargestScoreFactor = 1e6;
// Categories wrap around to the bytes below this one, which stands for any other cell.
constexpr int kNoCategory = UINT8_MAX;
// Levels with a smaller share of a probability are left to the uniform start.
constexpr double kLeastShare = 1e-12;
// A thread sets up its scratch space once for so many queries.
constexpr size_t kBlockQueries = 64;
// Rough operations for each cell, which decide whether threads pay. One vector compares many.
constexpr double kWorkOfACell = 0.05;

}  // namespace

// Yields one query's occupied levels, highest first.
class Levels {
 public:
  explicit Levels(const Matcher& matcher)
      : matcher_(matcher),
        n_rows_(matcher.labels_.size()),
        n_tiles_((n_rows_ + kLanes - 1) / kLanes),
        distances_(n_tiles_ * kLanes),
        nearest_(n_tiles_) {}

  void start(const double* query) {
    query_ = query;
    found_.clear();
    n_compared_ = 0;
    reach_ = -1;
    for (auto* probes : {&graded_, &exact_}) probes->clear();
    best_score_ = 0;
    for (size_t feature = 0; feature < matcher_.n_features_; ++feature) {
      if (std::isnan(query[feature])) continue;
      best_score_ += 1;
      const Probe probe{static_cast<uint32_t>(feature),
                        matcher_.sketch_of(query[feature], feature)};
      if (!matcher_.graded_[feature]) {
        exact_.push_back(probe);
      } else if (query[feature] <= 1) {
        graded_.push_back(probe);
        best_score_ += 1.0 / matcher_.steps_;  // the most that rounding can hide
      }
    }
    vectorized([&] { measure_distances(); });
  }

  // Fills `rows` with the next level's, in training order. False when there is none.
  bool next(std::vector<uint32_t>& rows) {
    // A level is complete once no row that is left could reach it.
    while (n_compared_ < n_rows_ && (found_.empty() || top_level() <= bound(reach_ + 1))) {
      const double level = found_.empty() ? bound(std::max(reach_ + 1, closest_)) : top_level();
      const double slack = best_score_ - (level - 0.5 - 2 * kRounding) / matcher_.score_factor_;
      const int reach =
          static_cast<int>(std::clamp(slack * matcher_.steps_, 0.0, double{UINT16_MAX}));
      vectorized([&] { compare_up_to(std::max(reach, reach_ + 1)); });
    }
    if (found_.empty()) return false;
    rows.swap(found_.begin()->second);
    found_.erase(found_.begin());
    // Each sweep added its rows in order.
    for (auto end = rows.begin(); end != rows.end();) {
      const auto middle = end;
      end = std::is_sorted_until(middle, rows.end());
      std::inplace_merge(rows.begin(), middle, end);
    }
    return true;
  }

 private:
  static constexpr size_t kLanes = Matcher::kLanes;
  // A score that is a half exactly rounds up, in whatever order it was summed.
  static constexpr double kRounding = 1e-9;
  // Keeps a bound on a score above it, though the two are rounded differently.
  static constexpr double kBoundMargin = 1e-11;
  struct Probe {
    uint32_t feature;
    uint8_t byte;
  };

  double top_level() const { return found_.begin()->first; }
  double level_of(double score) const {
    return std::floor(matcher_.score_factor_ * score + 0.5 + kRounding);
  }
  double bound(int distance) const {
    return level_of(best_score_ - static_cast<double>(distance) / matcher_.steps_ + kBoundMargin);
  }

  // Adds `scale` times the distances of the probes. Those of up to `group` probes fit in a byte.
  template <class Distance>
  static void add_probes(const Matcher::Lanes* tile, const std::vector<Probe>& probes, size_t group,
                         uint16_t scale, uint16_t* __restrict totals, Distance distance) {
    const Probe *probe = probes.data(), *const end = probe + probes.size();
    while (probe != end) {
      uint8_t sums[kLanes] = {};
      for (const Probe* last = probe + std::min<size_t>(group, end - probe); probe != last;
           ++probe) {
        const uint8_t* __restrict bytes = tile[probe->feature].bytes;
        const uint8_t wanted = probe->byte;
        for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += distance(bytes[lane], wanted);
      }
      for (size_t lane = 0; lane < kLanes; ++lane) totals[lane] += sums[lane] * scale;
    }
  }

  void measure_distances() {
    int closest = UINT16_MAX;
    for (size_t index = 0; index < n_tiles_; ++index) {
      const Matcher::Lanes* tile = &matcher_.sketch_[index * matcher_.n_features_];
      uint16_t totals[kLanes] = {};
      add_probes(tile, exact_, UINT8_MAX, matcher_.steps_, totals,
                 [](uint8_t a, uint8_t b) -> uint8_t { return a != b; });
      add_probes(tile, graded_, UINT8_MAX / kMostSteps, 1, totals,
                 [](uint8_t a, uint8_t b) -> uint8_t {
                   const uint8_t high = a > b ? a : b, low = a > b ? b : a;
                   return high - low;
                 });
      std::memcpy(&distances_[index * kLanes], totals, sizeof totals);
      uint16_t nearest = UINT16_MAX;
      for (uint16_t total : totals) nearest = total < nearest ? total : nearest;
      nearest_[index] = nearest;
      closest = std::min<int>(closest, nearest);
    }
    closest_ = closest;
  }

  double score(size_t row) const {
    const size_t n = matcher_.n_features_;
    const double* cells = &matcher_.cells_[row * n];
    const auto match = [&](size_t feature) {
      const double closeness = 1 - std::abs(cells[feature] - query_[feature]);
      return closeness > 0 ? closeness : 0.0;
    };
    constexpr size_t kSums = 8;  // separate sums, which can share a vector
    double lanes[kSums] = {}, total = 0;
    for (size_t feature = 0; feature + kSums <= n; feature += kSums) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kSums; ++lane) lanes[lane] += match(feature + lane);
    }
    for (size_t feature = n / kSums * kSums; feature < n; ++feature) total += match(feature);
    for (double lane : lanes) total += lane;
    return total;
  }

  void compare_up_to(int reach) {
    const uint16_t low = reach_ + 1, span = reach - low;
    for (size_t tile = 0; tile < n_tiles_; ++tile) {
      if (nearest_[tile] > reach) continue;
      uint8_t hits[kLanes];
      const uint16_t* distances = &distances_[tile * kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) {
        hits[lane] = static_cast<uint16_t>(distances[lane] - low) <= span;
      }
      for (size_t first = 0; first < kLanes; first += sizeof(uint64_t)) {
        uint64_t any;
        std::memcpy(&any, hits + first, sizeof any);
        for (size_t lane = first; any && lane < first + sizeof any; ++lane) {
          const uint32_t row = tile * kLanes + lane;
          if (!hits[lane] || row >= n_rows_) continue;
          found_[level_of(score(row))].push_back(row);
          ++n_compared_;
        }
      }
    }
    reach_ = reach;
  }

  const Matcher& matcher_;
  size_t n_rows_, n_tiles_, n_compared_ = 0;
  const double* query_ = nullptr;
  std::vector<Probe> graded_, exact_;
  std::vector<uint16_t> distances_, nearest_;  // by row, and the least of each tile
  int closest_ = 0, reach_ = -1;               // rows within reach_ have been compared
  double best_score_ = 0;
  std::map<double, std::vector<uint32_t>, std::greater<>> found_;  // rows by level
};

Matcher::Matcher(const double* cells, size_t n_features, std::vector<int32_t> labels,
                 double score_factor)
    : cells_(cells),
      n_features_(n_features),
      labels_(std::move(labels)),
      score_factor_(score_factor),
      graded_(n_features) {
  const size_t n_rows = labels_.size();
  if (n_rows == 0 || n_features == 0 || n_features > kMostFeatures ||
      !(score_factor > 0 && score_factor <= kLargestScoreFactor)) {
    throw std::invalid_argument("the training rows do not match their labels");
  }
  for (int32_t label : labels_) {
    if (label < 0 || label > static_cast<int64_t>(n_rows))
      throw std::invalid_argument("a label is out of range");
    n_labels_ = std::max<size_t>(n_labels_, label + 1);
  }
  steps_ = std::min<int>(kMostSteps, kMostDistance / n_features);
  sketch_.resize((n_rows + kLanes - 1) / kLanes * n_features);
  bool in_range = true;
  for (size_t row = 0; row < n_rows; ++row) {
    for (size_t feature = 0; feature < n_features; ++feature) {
      const double cell = cells_[row * n_features + feature];
      graded_[feature] |= cell <= 1;
      in_range &= !(cell < 0) & !(cell > kLargestCell);
    }
  }
  if (!in_range) throw std::invalid_argument("a training cell is out of range");
  for (size_t row = 0; row < n_rows; ++row) {
    for (size_t feature = 0; feature < n_features; ++feature) {
      sketch_[row / kLanes * n_features + feature].bytes[row % kLanes] =
          sketch_of(cells_[row * n_features + feature], feature);
    }
  }
}

uint8_t Matcher::sketch_of(double cell, size_t feature) const {
  if (graded_[feature]) return cell <= 1 ? static_cast<int>(cell * steps_ + 0.5) : 0;
  return cell >= 2 ? static_cast<int>(cell / 2) % kNoCategory : kNoCategory;
}

template <class Task>
void Matcher::for_each_query(const double* queries, size_t n_queries, const Workers& workers,
                             Task&& task) const {
  const Workers team = workers.for_work(kWorkOfACell * n_queries * labels_.size() * n_features_);
  team.run_blocks(n_queries, kBlockQueries, [&](size_t begin, size_t end, size_t) {
    Levels levels(*this);
    std::vector<uint32_t> rows;
    std::vector<int> counts(n_labels_);
    for (size_t query = begin; query < end; ++query) {
      levels.start(queries + query * n_features_);
      task(query, levels, rows, counts);
    }
  });
}

void Matcher::vote(const double* queries, size_t n_queries, int tie_depth, const double* targets,
                   int32_t* winners, double* means, const Workers& workers) const {
  for_each_query(
      queries, n_queries, workers, [&](size_t query, Levels& levels, auto& rows, auto& counts) {
        // A count of -1 marks a label that is out.
        std::fill(counts.begin(), counts.end(), 0);
        bool has_mean = false;
        size_t n_candidates = n_labels_ + 1;
        for (int depth = 0;
             n_candidates > 1 && (depth < tie_depth || !tie_depth) && levels.next(rows);) {
          int most = 0;
          for (uint32_t row : rows) {
            if (counts[labels_[row]] >= 0) most = std::max(most, ++counts[labels_[row]]);
          }
          if (most == 0) continue;
          ++depth;
          if (targets && !has_mean && counts[0] > 0) {
            double sum = 0;
            for (uint32_t row : rows) sum += labels_[row] == 0 ? targets[row] : 0;
            means[query] = sum / counts[0];
            has_mean = true;
          }
          winners[query] = labels_[*std::find_if(rows.begin(), rows.end(), [&](uint32_t row) {
            return counts[labels_[row]] == most;
          })];
          n_candidates = 0;
          for (int& count : counts) n_candidates += (count = count == most ? 0 : -1) == 0;
        }
      });
}

void Matcher::probabilities(const double* queries, size_t n_queries, double* out,
                            const Workers& workers) const {
  for_each_query(queries, n_queries, workers, [&](size_t query, Levels& levels, auto& rows, auto&) {
    // p = (counts + p) / (n + 1) from the lowest level up, unrolled from the top.
    double* p = out + query * n_labels_;
    std::fill_n(p, n_labels_, 0.0);
    double share = 1;
    while (share > kLeastShare && levels.next(rows)) {
      share /= rows.size() + 1;
      for (uint32_t row : rows) p[labels_[row]] += share;
    }
    for (size_t label = 0; label < n_labels_; ++label) p[label] += share / n_labels_;
  });
}

std::vector<uint32_t> Matcher::neighbors(const double* query) const {
  Levels levels(*this);
  levels.start(query);
  std::vector<uint32_t> rows;
  levels.next(rows);
  return rows;
}

}  // namespace awe
