#include "prediction/sieve.hpp"

#include <cmath>

#include "core/vectors.hpp"

namespace awe {
namespace {

using RowSet = Sieve::RowSet;
constexpr size_t kLanes = Sieve::kLanes, kBits = Sieve::kBits;
constexpr uint16_t kNoRows = 0, kAllRows = 1;
// A leaf's number, and a split's depth with the two places before it, must fit in a lane.
constexpr size_t kMostLeaves = (1 << kBits) - 2;
// Bounds a thread's sets to 32 MB.
constexpr size_t kMostSets = 1 << 18;

// Measured times, in nanoseconds. They only choose between two ways to the same ends.
constexpr double kToWalkAStep = 2.2, kToPlanASplit = 30, kToPlanATest = 3, kToLoadACode = 1.2;
constexpr double kToBlend = 9, kToTest = 2, kToFillASet = 6, kToReadABranch = 200;

// Afterwards, lane l of set j holds bit j of lane l of each set.
void transpose(RowSet* sets) {
  uint16_t mask = 0x00ff;
  for (size_t span = kBits / 2; span; span /= 2, mask ^= mask << span) {
    for (size_t pair = 0; pair < kBits / 2; ++pair) {
      const size_t index = pair + (pair & ~(span - 1));
      uint16_t* __restrict low = sets[index].lanes, * __restrict high = sets[index + span].lanes;
      const uint16_t up = 1 << span;
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const uint16_t swapped = ((low[lane] >> span) ^ high[lane]) & mask;
        low[lane] ^= swapped * up;
        high[lane] ^= swapped;
      }
    }
  }
}

void flip(RowSet& set, const RowSet& other) {
  uint16_t* __restrict lanes = set.lanes;
  const uint16_t* __restrict others = other.lanes;
  for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] ^= others[lane];
}

uint64_t word_at(const uint64_t* bits, size_t position) {
  const uint64_t* words = bits + position / 64;
  return words[0] >> position % 64 | words[1] << 1 << (63 - position % 64);
}

std::vector<Code> highest_codes(CodeMatrix codes) {
  std::vector<Code> highest(codes.n_features);
  vectorized([&, most = highest.data()] {
    for (size_t row = 0; row < codes.n_rows; ++row) {
      const Code* cells = codes.row(row);
      for (size_t j = 0; j < codes.n_features; ++j) most[j] = std::max(most[j], cells[j]);
    }
  });
  return highest;
}

}  // namespace

std::optional<Sieve> Sieve::plan(const Walker& walker, CodeMatrix codes, size_t n_threads) {
  // Each thread's share. Planning is not shared.
  const double n_rows = 1.0 * codes.n_rows / n_threads, n_blocks = std::ceil(n_rows / kRows);
  const double n_branches = walker.n_branches(), n_splits = walker.n_splits();
  if (!n_branches) return std::nullopt;
  double saved = n_rows * n_branches * std::log2(n_splits / n_branches + 1) * kToWalkAStep -
                 n_splits * (kToPlanASplit + n_blocks * kToBlend) -
                 n_blocks * n_branches * kToReadABranch;
  if (saved <= 0) return std::nullopt;

  Sieve sieve(walker);
  const std::vector<Code> highest = highest_codes(codes);
  const std::vector<bool> is_used = walker.used_features(codes.n_features);
  std::vector<Column> columns(codes.n_features);
  for (size_t j = 0; j < codes.n_features; ++j) {
    if (!is_used[j]) continue;
    sieve.columns_.push_back(columns[j] = {j, sieve.n_sets_, highest[j] + size_t{1}});
    sieve.n_sets_ += columns[j].n_codes;
  }
  saved -= n_rows * sieve.columns_.size() * kToLoadACode + n_blocks * sieve.n_sets_ * kToFillASet;
  if (saved <= 0 || sieve.n_sets_ > kMostSets) return std::nullopt;

  sieve.blends_.reserve(walker.n_splits());
  sieve.leaves_.reserve(walker.n_splits() + walker.n_branches());
  for (size_t branch = 0; branch < walker.n_branches(); ++branch) {
    sieve.add_branch(branch, columns);
    // Sets of many levels take many tests. The first branches tell how many, so little is lost.
    const double n_tests = sieve.more_tests_.size() * n_branches / (branch + 1);
    if (n_tests * (kToPlanATest + n_blocks * kToTest) > saved ||
        sieve.leaves_.size() - sieve.starts_[branch].leaf > kMostLeaves) {
      return std::nullopt;
    }
  }
  return sieve;
}

// A set of codes needs a test wherever it takes one code and not the next, or the reverse.
Sieve::Blend Sieve::tested(uint32_t set, const Column& column, uint16_t if_left,
                           uint16_t if_right) {
  const size_t highest = column.n_codes - 1;
  const bool is_turned = bit_at(walker_.sets(), set + highest);
  Blend blend{0, 0, is_turned ? if_right : if_left, is_turned ? if_left : if_right, 0, 0};
  if (set < kMaxCodes) {
    if (!is_turned) blend.test = column.first_set + (kMaxCodes - 1 - set);
    return blend;
  }
  for (size_t code = 0; code < highest; code += 63) {
    const uint64_t word = word_at(walker_.sets(), set + code);
    uint64_t changes = (word ^ word >> 1) & ~(UINT64_MAX << std::min<size_t>(highest - code, 63));
    for (; changes; changes &= changes - 1) {
      if (blend.test) {
        more_tests_.push_back(blend.test);
        ++blend.n_more_tests;
      }
      blend.test = column.first_set + code + lowest_bit(changes);
    }
  }
  return blend;
}

void Sieve::add_branch(size_t branch, const std::vector<Column>& columns) {
  // The right side of a split, which waits for all of the left.
  struct Waiting {
    uint32_t node;
    uint16_t end;
    size_t blend;
  };
  std::vector<Waiting> waiting;
  Walker::Step step = walker_.first_step(branch);
  uint32_t node = 0;
  uint16_t first = kAllRows, end = kNoRows, middle = kAllRows + 1;
  while (true) {
    for (; step.left; step = walker_.step_at(node = step.left), end = middle++) {
      waiting.push_back({step.left + 1, end, blends_.size()});
      blends_.push_back(tested(step.set, columns[step.feature], end, first));
      blends_.back().middle = middle;
    }
    n_places_ = std::max<size_t>(n_places_, middle);
    leaves_.push_back(node);
    if (waiting.empty()) break;
    const Waiting right = waiting.back();
    waiting.pop_back();
    Blend& blend = blends_[right.blend];
    blend.gray_bit = lowest_bit(leaves_.size() - starts_.back().leaf);
    step = walker_.step_at(node = right.node);
    first = blend.middle, end = right.end, middle = first + 1;
  }
  starts_.push_back({blends_.size(), more_tests_.size(), leaves_.size()});
}

Sieve::Block::Block(const Sieve& plan)
    : plan_(plan), up_to_(plan.n_sets_), beyond_(plan.n_places_) {
  std::fill_n(beyond_[kAllRows].lanes, kLanes, UINT16_MAX);
}

void Sieve::Block::load(CodeMatrix codes) {
  n_rows_ = codes.n_rows, n_features_ = codes.n_features;
  Code lowest[kRows] = {};
  vectorized([&] {
    for (const Column& column : plan_.columns_) {
      RowSet* sets = &up_to_[column.first_set];
      std::fill_n(sets, column.n_codes, RowSet{});
      for (size_t row = 0; row < codes.n_rows; ++row) {
        const Code code = codes.row(row)[column.feature];
        lowest[row] |= code;
        sets[std::max<Code>(code, 0)].lanes[row % kLanes] |= 1 << row / kLanes;
      }
      for (size_t code = 1; code < column.n_codes; ++code) flip(sets[code], sets[code - 1]);
    }
  });
  odd_rows_.clear();
  odd_codes_.clear();
  for (size_t row = 0; row < codes.n_rows; ++row) {
    if (lowest[row] >= 0) continue;
    odd_rows_.push_back(row);
    odd_codes_.insert(odd_codes_.end(), codes.row(row), codes.row(row + 1));
  }
  odd_ends_.resize(odd_rows_.size());
}

void Sieve::Block::find_ends(size_t branch, uint32_t* ends) {
  const Start start = plan_.starts_[branch];
  const Blend *first = &plan_.blends_[start.blend],
              *last = plan_.blends_.data() + plan_.starts_[branch + 1].blend;
  const uint32_t *more_tests = plan_.more_tests_.data() + start.more_test,
                 *leaves = &plan_.leaves_[start.leaf];
  vectorized([=, up_to = up_to_.data(), beyond = beyond_.data(), n_rows = n_rows_]() mutable {
    RowSet bits[kBits] = {};
    for (const Blend* blend = first; blend != last; ++blend) {
      RowSet rows = up_to[blend->test];
      for (size_t n = blend->n_more_tests; n; --n) flip(rows, up_to[*more_tests++]);
      const RowSet &if_passes = beyond[blend->if_passes], &otherwise = beyond[blend->otherwise];
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const uint16_t passes = rows.lanes[lane];
        rows.lanes[lane] = (passes & if_passes.lanes[lane]) | (~passes & otherwise.lanes[lane]);
      }
      beyond[blend->middle] = rows;
      flip(bits[blend->gray_bit], rows);
    }
    // From the Gray code to the leaf's number.
    for (size_t bit = kBits - 1; bit; --bit) flip(bits[bit - 1], bits[bit]);
    transpose(bits);
    for (size_t begin = 0; begin < n_rows; begin += kLanes) {
      const uint16_t* numbers = bits[begin / kLanes].lanes;
      const size_t n = std::min(kLanes, n_rows - begin);
      for (size_t lane = 0; lane < n; ++lane) ends[begin + lane] = leaves[numbers[lane]];
    }
  });
  if (odd_rows_.empty()) return;
  plan_.walker_.find_ends(branch, {odd_codes_.data(), odd_rows_.size(), n_features_},
                          odd_ends_.data());
  for (size_t i = 0; i < odd_rows_.size(); ++i) ends[odd_rows_[i]] = odd_ends_[i];
}

}  // namespace awe
