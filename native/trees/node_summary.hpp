// Sums a node's rows, and measures what noise alone would gain there.
#pragma once

#include <optional>

#include "trees/cells.hpp"

namespace awe {

template <Channels kChannels>
struct NodeSummary {
  const Item* items;    // those that pick the condition: all of the node's, or a sample
  size_t n_items;       // their number
  size_t n_node_items;  // and the whole node's
  CellLayout<kChannels> layout;
  const float* total;  // the cell of the items
  const float* mean;   // the same, divided by its weight
  float noise;         // what a useless two-valued feature gains on average
  float row_weight;    // of an average item
  float least_weight;  // that a side of a split may have

  bool is_sampled() const { return n_items < n_node_items; }
};

template <Channels kChannels>
class NodeSummarizer {
 public:
  // `gradients` (rows, classes) is for Channels::kDense alone.
  NodeSummarizer(const SplitSettings& settings, int n_classes, const float* gradients)
      : settings_(settings),
        gradients_(gradients),
        channel_of_(n_classes),
        total_(Layout::width_for(n_classes)),
        mean_(total_.size()) {}

  // Nothing, if the node is pure or weightless. A summary is valid until the next call.
  std::optional<NodeSummary<kChannels>> summarize(const Item* items, size_t n_node_items) {
    const size_t n_items = std::min(n_node_items, settings_.max_scanned_rows);
    if (is_pure(items, n_items)) return std::nullopt;
    const Layout layout = lay_out(items, n_items);
    const size_t n_noise_items = std::min(n_items, kNoiseRows);
    float *total = total_.data(), *mean = mean_.data();
    double squares = 0;
    if constexpr (kChannels == Channels::kScalar) {
      const float centre = sum_numbers(items, n_items, total);
      squares = squares_of_numbers(items, n_noise_items, centre);
    } else {
      layout.clear(total);
      for (size_t i = 0; i < n_items; ++i) layout.add_item(total, items[i]);
    }
    const float weight = total[0];
    if (!(weight > 0)) return std::nullopt;
    mean[0] = 1;
    for (size_t c = 1; c < layout.width(); ++c) mean[c] = total[c] / weight;
    if constexpr (kChannels == Channels::kClasses) {
      squares = squares_of_classes(items, n_noise_items, layout, mean);
    } else if constexpr (kChannels == Channels::kDense) {
      squares = squares_of_gradients(items, n_noise_items, layout, mean);
    }
    const float noise = squares / weight * n_items / n_noise_items;
    const float least = least_weight(weight, n_node_items);
    return {{items, n_items, n_node_items, layout, total, mean, noise, weight / n_items, least}};
  }

 private:
  using Layout = CellLayout<kChannels>;

  // Noise is a variance, for which a sample is enough.
  static constexpr size_t kNoiseRows = 4096;
  // One side's weight is found by subtraction. This floor keeps rounding from passing for a row.
  static constexpr float kLeastShare = 2e-5f;

  static bool is_pure(const Item* items, size_t n_items) {
    if constexpr (kChannels == Channels::kDense) return false;
    for (size_t i = 1; i < n_items; ++i) {
      if (items[i].target != items[0].target) return false;
    }
    return true;
  }

  Layout lay_out(const Item* items, size_t n_items) {
    int n_channels = kChannels == Channels::kDense ? channel_of_.size() : 1;
    if constexpr (kChannels == Channels::kClasses) {
      // Deep nodes hold few classes, so only those get a channel.
      std::fill(channel_of_.begin(), channel_of_.end(), 0);
      for (size_t i = 0; i < n_items; ++i) channel_of_[static_cast<int>(items[i].target)] = 1;
      n_channels = 0;
      for (int& channel : channel_of_) channel = channel ? ++n_channels : 0;
    }
    return {n_channels, channel_of_.data(), gradients_};
  }

  // Writes the items' cell, and returns their mean.
  static float sum_numbers(const Item* items, size_t n_items, float* total) {
    double weight = 0, deviations = 0;
    const double origin = items[0].target;
    for (size_t i = 0; i < n_items; ++i) {
      const double item_weight = items[i].weight;
      weight += item_weight;
      deviations += item_weight * (items[i].target - origin);
    }
    total[0] = weight;
    total[1] = weight * origin + deviations;
    return origin + deviations / weight;
  }

  // These three sum the squares of what each item adds to a cell beyond the node's mean.
  static double squares_of_numbers(const Item* items, size_t n_items, float centre) {
    double squares = 0;
    for (size_t i = 0; i < n_items; ++i) {
      const float deviation = items[i].weight * (items[i].target - centre);
      squares += deviation * deviation;
    }
    return squares;
  }

  static double squares_of_classes(const Item* items, size_t n_items, const Layout& layout,
                                   const float* mean) {
    float mean_squares = 0;
    for (size_t c = 1; c < layout.width(); ++c) mean_squares += mean[c] * mean[c];
    double squares = 0;
    for (size_t i = 0; i < n_items; ++i) {
      const Item item = items[i];
      const float frequency = mean[layout.channel_of(item)];
      squares += item.weight * item.weight * (1 - 2 * frequency + mean_squares);
    }
    return squares;
  }

  static double squares_of_gradients(const Item* items, size_t n_items, const Layout& layout,
                                     const float* mean) {
    double squares = 0;
    for (size_t i = 0; i < n_items; ++i) {
      const float* gradient = layout.gradients_of(items[i]);
      float item_squares = 0;
      for (int k = 0; k < layout.n_channels(); ++k) {
        const float deviation = gradient[k] - items[i].weight * mean[k + 1];
        item_squares += deviation * deviation;
      }
      squares += item_squares;
    }
    return squares;
  }

  // Cells hold no counts, so a side's rows are estimated from its weight, to the nearest row.
  float least_weight(float weight, size_t n_node_items) const {
    const double least_rows = settings_.min_leaf_rows > 1 ? settings_.min_leaf_rows - 0.5 : 0;
    return std::max<float>(least_rows * weight / n_node_items, weight * kLeastShare);
  }

  const SplitSettings& settings_;
  const float* gradients_;
  std::vector<int> channel_of_;  // each class
  std::vector<float> total_, mean_;
};

}  // namespace awe
