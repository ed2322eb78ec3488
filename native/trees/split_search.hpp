// Finds the best way to split one node's rows in two.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/vectors.hpp"
#include "trees/split_columns.hpp"

namespace awe {

// A row as the search sees it. A histogram cell sums the weight, then a channel for each output.
struct Item {
  uint32_t row;
  float weight;  // in observations, or a Hessian
  float target;  // a number, a Newton step, or a class index
};

enum class Channels {
  kScalar,   // weight * target
  kClasses,  // the weight, in the channel of the item's class
  kDense,    // a vector of gradients for each row
};

struct SplitSettings {
  int max_depth;
  double feature_fraction;
  double min_leaf_rows;
  size_t random_cut_rows;   // nodes up to this size try one random cut a feature, not all cuts
  size_t max_scanned_rows;  // a larger node picks its condition from this many of its rows
  double l2 = 0;
  std::vector<int> monotonic = {};  // +1, -1 or 0 for each feature; may be empty
};

struct Split {
  float gain = -1;
  float noise = 0;  // what a useless two-valued feature gains on average
  uint16_t feature = 0;
  int threshold = -1;        // ordered codes up to this go left
  std::vector<Code> others;  // the unordered codes that go left
};

template <Channels kChannels>
class alignas(64) SplitSearch {
 public:
  SplitSearch(const Candidates& candidates, const SplitSettings& settings, const float* gradients)
      : codes_(candidates.codes),
        shapes_(candidates.shapes),
        features_(candidates.columns),
        settings_(settings),
        gradients_(gradients),
        n_classes_(candidates.n_classes) {
    for (uint16_t column : features_) most_codes_ = std::max(most_codes_, shapes_[column].n_codes);
    const size_t widest = kChannels == Channels::kScalar ? 2 : padded(n_classes_ + 1);
    cells_.resize(kTogether * most_codes_ * widest);
    sums_.resize(kSums * widest);
    channel_of_.resize(n_classes_);
    occupied_.resize(most_codes_ + 1);
    seen_.resize(most_codes_ / 64 + 1);
    leanings_.resize(most_codes_ + 1);
    order_.assign(features_.size(), 0);
    for (size_t index = 0; index < order_.size(); ++index) order_[index] = index;
  }

  // Returns null if the node should stay a leaf. `spent` has a bit for each of the first 64
  // varying features that is known to be constant here, and gains those found now.
  const Split* find(const Item* items, size_t n_items, uint64_t& spent, Random& random) {
    items_ = items;
    n_items_ = std::min(n_items, settings_.max_scanned_rows);
    random_cuts_ = n_items <= settings_.random_cut_rows;
    if (!summarize(n_items)) return nullptr;
    best_.gain = -1;
    best_.noise = noise_;
    const size_t n_features = order_.size();
    const size_t quota = std::max<size_t>(1, std::lround(settings_.feature_fraction * n_features));
    // Useless features do not count toward the quota, but the hunt for others has a limit.
    const size_t patience = 4 * quota + 16;
    size_t n_useful = 0;
    swaps_.clear();
    while (n_useful < quota && swaps_.size() < std::min(n_features, patience + 64)) {
      uint16_t drawn[kTogether];
      size_t n_drawn = 0;
      while (n_drawn < std::min(kTogether, quota - n_useful) && swaps_.size() < n_features) {
        const size_t position = swaps_.size();
        swaps_.push_back(position + random.below(n_features - position));
        std::swap(order_[position], order_[swaps_.back()]);
        const uint16_t index = order_[position];
        drawn[n_drawn] = index;
        n_drawn += index >= 64 || !(spent >> index & 1);
      }
      fill_histograms(drawn, n_drawn);
      for (size_t slot = 0; slot < n_drawn; ++slot) {
        if (scan(features_[drawn[slot]], histogram(slot), random)) {
          n_useful += !priced_out_;
        } else if (drawn[slot] < 64 && n_items_ == n_items) {
          spent |= uint64_t{1} << drawn[slot];
        }
      }
    }
    // Undoing the shuffle makes a node's draws independent of which nodes this thread saw before.
    for (size_t position = swaps_.size(); position-- > 0;) {
      std::swap(order_[position], order_[swaps_[position]]);
    }
    return best_.gain >= 0 ? &best_ : nullptr;
  }

 private:
  // Filling several histograms in one pass hides the wait between additions to the same cell.
  static constexpr size_t kTogether = 6;
  enum Sum { kTotal, kMean, kLeft, kHigh, kLow, kSums };

  static size_t padded(size_t width) { return (width + 3) / 4 * 4; }
  size_t width() const { return kChannels == Channels::kScalar ? 2 : width_; }
  float* histogram(size_t slot) { return cells_.data() + slot * most_codes_ * width(); }
  float* sum(Sum which) { return sums_.data() + which * width(); }

  void add(float* __restrict to, const float* __restrict cell) const {
    for (size_t c = 0; c < width(); ++c) to[c] += cell[c];
  }

  void add_item(float* __restrict cell, const Item item) const {
    if constexpr (kChannels == Channels::kScalar) {
      add_pair(cell, item.weight, item.weight * item.target);
    } else if constexpr (kChannels == Channels::kClasses) {
      cell[0] += item.weight;
      cell[channel_of_[static_cast<int>(item.target)]] += item.weight;
    } else {
      cell[0] += item.weight;
      const float* __restrict gradient = gradients_ + static_cast<size_t>(item.row) * n_classes_;
      for (int k = 0; k < n_classes_; ++k) cell[k + 1] += gradient[k];
    }
  }

  // Sums the node, and measures the gain that noise alone gives. False if the node is pure.
  bool summarize(size_t n_node_items) {
    bool mixed = kChannels == Channels::kDense;
    for (size_t i = 1; i < n_items_ && !mixed; ++i) mixed = items_[i].target != items_[0].target;
    if (!mixed) return false;
    n_channels_ = kChannels == Channels::kDense ? n_classes_ : 1;
    if constexpr (kChannels == Channels::kClasses) {
      // Deep nodes hold few classes, so only those get a channel.
      std::fill(channel_of_.begin(), channel_of_.end(), 0);
      for (size_t i = 0; i < n_items_; ++i) channel_of_[static_cast<int>(items_[i].target)] = 1;
      n_channels_ = 0;
      for (int& channel : channel_of_) channel = channel ? ++n_channels_ : 0;
    }
    width_ = padded(n_channels_ + 1);
    float *total = sum(kTotal), *mean = sum(kMean);
    double squares = 0;
    if constexpr (kChannels == Channels::kScalar) {
      double weight = 0, weighted = 0;
      const double origin = items_[0].target;
      for (size_t i = 0; i < n_items_; ++i) {
        const double w = items_[i].weight, deviation = w * (items_[i].target - origin);
        weight += w;
        weighted += deviation;
      }
      const float centre = origin + weighted / weight;
      for (size_t i = 0; i < std::min<size_t>(n_items_, kNoiseRows); ++i) {
        const float deviation = items_[i].weight * (items_[i].target - centre);
        squares += deviation * deviation;
      }
      total[0] = weight;
      total[1] = weight * origin + weighted;
    } else {
      std::fill_n(total, width(), 0.0f);
      for (size_t i = 0; i < n_items_; ++i) add_item(total, items_[i]);
    }
    if (!(total[0] > 0)) return false;
    mean[0] = 1;
    for (size_t c = 1; c < width(); ++c) mean[c] = total[c] / total[0];
    if constexpr (kChannels != Channels::kScalar) {
      float mean_squares = 0;
      for (size_t c = 1; c < width(); ++c) mean_squares += mean[c] * mean[c];
      for (size_t i = 0; i < std::min<size_t>(n_items_, kNoiseRows); ++i) {
        const Item item = items_[i];
        if constexpr (kChannels == Channels::kClasses) {
          const float own = mean[channel_of_[static_cast<int>(item.target)]];
          squares += item.weight * item.weight * (1 - 2 * own + mean_squares);
        } else {
          const float* gradient = gradients_ + static_cast<size_t>(item.row) * n_classes_;
          float own = 0;
          for (int k = 0; k < n_classes_; ++k) {
            const float deviation = gradient[k] - item.weight * mean[k + 1];
            own += deviation * deviation;
          }
          squares += own;
        }
      }
    }
    noise_ = squares / total[0] * n_items_ / std::min<size_t>(n_items_, kNoiseRows);
    row_weight_ = total[0] / n_items_;
    // Rows are estimated from weight. The floor keeps rounding from passing for a row.
    least_weight_ = std::max<float>(
        (settings_.min_leaf_rows > 1 ? settings_.min_leaf_rows - 0.5 : 0) * total[0] / n_node_items,
        total[0] * 2e-5f);
    return true;
  }

  template <size_t kCount>
  void fill(const uint16_t* drawn) {
    float* histograms[kCount];
    size_t columns[kCount];
    for (size_t slot = 0; slot < kCount; ++slot) {
      histograms[slot] = histogram(slot);
      columns[slot] = features_[drawn[slot]];
    }
    const size_t stride = codes_.n_features;
    for (const Item *next = items_, *end = items_ + n_items_; next != end; ++next) {
      const Item item = *next;
      const Code* row = codes_.data + item.row * stride;
      for (size_t slot = 0; slot < kCount; ++slot) {
        add_item(histograms[slot] + row[columns[slot]] * width(), item);
      }
    }
  }

  void fill_histograms(const uint16_t* drawn, size_t count) {
    const auto fill_all = [&] {
      if (count == 1) fill<1>(drawn);
      if (count == 2) fill<2>(drawn);
      if (count == 3) fill<3>(drawn);
      if (count == 4) fill<4>(drawn);
      if (count == 5) fill<5>(drawn);
      if (count == 6) fill<6>(drawn);
    };
    if constexpr (kChannels == Channels::kDense) return vectorized(fill_all);
    fill_all();
  }

  // Lists the codes that the node's rows have, in order.
  size_t list_occupied(uint16_t feature, const float* cells) {
    const size_t n_codes = shapes_[feature].n_codes;
    Code* occupied = occupied_.data();
    size_t n = 0;
    if (n_codes <= 2 * n_items_ + 8) {
      for (size_t code = 0; code < n_codes; ++code) {
        occupied[n] = code;
        n += cells[code * width()] != 0;
      }
      return n;
    }
    for (size_t i = 0; i < n_items_; ++i) {
      const Code code = codes_.row(items_[i].row)[feature];
      seen_[code >> 6] |= uint64_t{1} << (code & 63);
    }
    for (size_t word = 0; word <= (n_codes - 1) / 64; ++word) {
      for (uint64_t bits = seen_[word]; bits; bits &= bits - 1) {
        occupied[n++] = word * 64 + lowest_bit(bits);
      }
      seen_[word] = 0;
    }
    return n;
  }

  // The drop in squared error (Gini impurity, for classes), or -1 if the split is not allowed.
  float gain_of(const float* left, const float* total, const float* mean, int direction) const {
    const float n_left = left[0], n_right = total[0] - n_left;
    float squares = 0;
    if constexpr (kChannels == Channels::kScalar) {
      const float excess = left[1] - n_left * mean[1];
      squares = excess * direction > 0 ? -1 : excess * excess;
    } else {
      float lanes[4] = {};
      for (size_t c = 0; c < width(); c += 4) {
        for (size_t lane = 0; lane < 4; ++lane) {
          const float excess = left[c + lane] - n_left * mean[c + lane];
          lanes[lane] += excess * excess;
        }
      }
      squares = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    }
    const float l2 = settings_.l2;
    const float gain = squares * (total[0] + 2 * l2) / ((n_left + l2) * (n_right + l2));
    return std::min(n_left, n_right) >= least_weight_ && squares >= 0 ? gain : -1;
  }

  struct Cut {
    float gain;
    size_t last;  // position of the last code on the left
  };

  // The best of the cuts after positions [first, end) of `codes`. sum(kLeft) holds what is on the
  // left from the start.
  Cut best_cut(const float* cells, const Code* codes, size_t first, size_t end, int direction) {
    float pair[3][2];
    float *left = sum(kLeft), *total = sum(kTotal), *mean = sum(kMean);
    if constexpr (kChannels == Channels::kScalar) {
      // Local copies stay in registers.
      left = std::copy_n(left, 2, pair[0]) - 2;
      total = std::copy_n(total, 2, pair[1]) - 2;
      mean = std::copy_n(mean, 2, pair[2]) - 2;
    }
    for (size_t position = 0; position < first; ++position)
      add(left, cells + codes[position] * width());
    // Gain and position share one integer, so that the maximum needs no branch.
    int64_t best = -1;
    for (size_t position = first; position < end; ++position) {
      add(left, cells + codes[position] * width());
      const float gain = gain_of(left, total, mean, direction);
      int32_t bits;
      std::memcpy(&bits, &gain, sizeof bits);
      best = std::max(best, bits * (int64_t{1} << 16) + static_cast<int64_t>(position));
    }
    if (best < 0) return {-1, 0};
    const auto bits = static_cast<int32_t>(best >> 16);
    Cut cut{0, static_cast<size_t>(best & 0xffff)};
    std::memcpy(&cut.gain, &bits, sizeof bits);
    return cut;
  }

  // How far above the node's mean a cell is, in one channel, shrunk for small cells.
  float lean(const float* cell, size_t channel) {
    return (cell[channel] - cell[0] * sum(kMean)[channel]) /
           (cell[0] + kSmoothingRows * row_weight_);
  }

  size_t pick_channel(Random& random) const {
    if constexpr (kChannels == Channels::kScalar) return 1;
    const int k = static_cast<int>(items_[random.below(n_items_)].target);
    return kChannels == Channels::kClasses ? channel_of_[k] : k + 1;
  }

  // Codes that the node never saw join the heavier side.
  void add_absent(uint16_t feature, const float* cells, float left_weight) {
    if (2 * left_weight <= sum(kTotal)[0]) return;
    for (int code = shapes_[feature].n_ordered; code < shapes_[feature].n_codes; ++code) {
      if (cells[code * width()] == 0) best_.others.push_back(code);
    }
  }

  void scan_categories(uint16_t feature, const float* cells, size_t n, Random& random) {
    Code* codes = occupied_.data();
    if (n > 2) {
      const size_t channel = pick_channel(random);
      for (size_t i = 0; i < n; ++i)
        leanings_[i] = {lean(cells + codes[i] * width(), channel), codes[i]};
      std::sort(leanings_.begin(), leanings_.begin() + n);
      for (size_t i = 0; i < n; ++i) codes[i] = leanings_[i].second;
    }
    std::fill_n(sum(kLeft), width(), 0.0f);
    Cut cut = best_cut(cells, codes, 0, n - 1, 0);
    // Sorting n useless categories by their own means gains about 0.64 n times the noise. Without
    // a charge for that, columns with many levels would win every node.
    // Where the node has fewer rows than the feature has levels, any few of them split it
    // perfectly.
    const bool sparse = shapes_[feature].n_codes > std::max<int>(16, n_items_ / 4);
    const float free_levels = sparse ? -2 : random_cuts_ ? 2 : 4;
    cut.gain -=
        kLevelCharge * std::max(0.0f, n - free_levels) * noise_ / std::max(1, n_channels_ - 1);
    priced_out_ = cut.gain < 0 && n > free_levels;
    if (!(cut.gain >= 0 && cut.gain > best_.gain)) return;
    best_.gain = cut.gain;
    best_.feature = feature;
    best_.threshold = -1;
    best_.others.assign(codes, codes + cut.last + 1);
    float left_weight = 0;
    for (Code code : best_.others) left_weight += cells[code * width()];
    add_absent(feature, cells, left_weight);
  }

  // The first n_ordered occupied codes are numbers. Missing values and words move as two blocks,
  // those above the mean and those below, and each block is tried on each side.
  void scan_thresholds(uint16_t feature, const float* cells, size_t n_ordered, size_t n,
                       Random& random) {
    const Code* codes = occupied_.data();
    size_t channel = 1;
    int present = 0;
    if (n > n_ordered) {
      channel = pick_channel(random);
      std::fill_n(sum(kHigh), 2 * width(), 0.0f);
      for (size_t i = n_ordered; i < n; ++i) {
        const float* cell = cells + codes[i] * width();
        const bool high = lean(cell, channel) > 0;
        add(sum(high ? kHigh : kLow), cell);
        present |= high ? 1 : 2;
      }
    }
    size_t first = 0, end = n_ordered - 1;
    int random_threshold = -1;
    if (random_cuts_ && n_ordered > 1) {
      random_threshold = codes[0] + random.below(codes[n_ordered - 1] - codes[0]);
      for (size_t i = 1; i < n_ordered; ++i) first += codes[i] <= random_threshold;
      end = first + 1;
    }
    const int direction = feature < settings_.monotonic.size() ? settings_.monotonic[feature] : 0;
    const auto consider = [&](int blocks, size_t from, size_t to) {
      std::fill_n(sum(kLeft), width(), 0.0f);
      if (blocks & 1) add(sum(kLeft), sum(kHigh));
      if (blocks & 2) add(sum(kLeft), sum(kLow));
      const bool all_numbers = to == n_ordered;
      const Cut cut = best_cut(cells, codes, from, to, all_numbers ? 0 : direction);
      if (!(cut.gain > best_.gain)) return;
      best_.gain = cut.gain;
      best_.feature = feature;
      if (all_numbers) {
        best_.threshold = shapes_[feature].n_ordered - 1;
      } else if (random_cuts_) {
        best_.threshold = random_threshold;
      } else {
        best_.threshold = (codes[cut.last] + codes[cut.last + 1] - 1 + random.below(2)) / 2;
      }
      best_.others.clear();
      if (shapes_[feature].n_codes == shapes_[feature].n_ordered) return;
      for (size_t i = n_ordered; i < n; ++i) {
        if (blocks & (lean(cells + codes[i] * width(), channel) > 0 ? 1 : 2)) {
          best_.others.push_back(codes[i]);
        }
      }
      float left_weight = 0;
      for (size_t i = 0; i <= cut.last; ++i) left_weight += cells[codes[i] * width()];
      add_absent(feature, cells, left_weight);
    };
    for (int blocks = 0; blocks <= present; ++blocks) {
      if (blocks & ~present) continue;
      consider(blocks, first, end);
      if (blocks != present) consider(blocks, n_ordered - 1, n_ordered);
    }
  }

  // Tries one feature, and clears its histogram. False if the feature is constant here.
  bool scan(uint16_t feature, float* cells, Random& random) {
    const size_t n = list_occupied(feature, cells);
    priced_out_ = false;
    if (n > 1) {
      size_t n_ordered = n;
      while (n_ordered > 0 && occupied_[n_ordered - 1] >= shapes_[feature].n_ordered) {
        if (occupied_[0] >= shapes_[feature].n_ordered) n_ordered = 1;
        --n_ordered;
      }
      if (n_ordered == 0) {
        scan_categories(feature, cells, n, random);
      } else {
        scan_thresholds(feature, cells, n_ordered, n, random);
      }
    }
    for (size_t i = 0; i < n; ++i) std::fill_n(cells + occupied_[i] * width(), width(), 0.0f);
    return n > 1;
  }

  static constexpr size_t kNoiseRows = 4096;
  static constexpr float kSmoothingRows = 2, kLevelCharge = 0.9f;

  CodeMatrix codes_;
  const Shapes& shapes_;
  const std::vector<uint16_t>& features_;
  const SplitSettings& settings_;
  const float* gradients_;
  int n_classes_, most_codes_ = 1;

  const Item* items_ = nullptr;
  size_t n_items_ = 0, width_ = 2;
  int n_channels_ = 1;
  bool random_cuts_ = false;
  bool priced_out_ = false;  // the last feature did no better than its many levels explain
  float noise_ = 0, row_weight_ = 0, least_weight_ = 0;
  Split best_;

  std::vector<float> cells_, sums_;
  std::vector<int> channel_of_;
  std::vector<Code> occupied_;
  std::vector<uint64_t> seen_;
  std::vector<std::pair<float, Code>> leanings_;
  std::vector<uint16_t> order_, swaps_;
};

}  // namespace awe
