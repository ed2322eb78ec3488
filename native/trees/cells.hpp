// A cell is a run of floats that sums items: their weight, and then a channel for each output.
#pragma once

#include <algorithm>

#include "core/vectors.hpp"
#include "trees/split.hpp"

namespace awe {

// Cells of several channels are padded to whole vectors of this many floats.
constexpr size_t kCellLanes = 4;

// The cells of one node. With Channels::kScalar their width is known at compile time.
template <Channels kChannels>
class CellLayout {
 public:
  // `channel_of` each class is for kClasses, and `gradients` (rows, channels) for kDense.
  CellLayout(int n_channels, const int* channel_of, const float* gradients)
      : n_channels_(n_channels),
        width_(width_for(n_channels)),
        channel_of_(channel_of),
        gradients_(gradients) {}

  static size_t width_for(int n_channels) {
    if constexpr (kChannels == Channels::kScalar) return 2;
    return (n_channels + kCellLanes) / kCellLanes * kCellLanes;
  }

  size_t width() const { return kChannels == Channels::kScalar ? 2 : width_; }
  int n_channels() const { return n_channels_; }

  // The channel of the item's class, or the only one.
  size_t channel_of(const Item& item) const {
    if constexpr (kChannels == Channels::kScalar) return 1;
    const int k = static_cast<int>(item.target);
    return kChannels == Channels::kClasses ? channel_of_[k] : k + 1;
  }

  const float* gradients_of(const Item& item) const {
    return gradients_ + static_cast<size_t>(item.row) * n_channels_;
  }

  void clear(float* cell) const { std::fill_n(cell, width(), 0.0f); }

  void add(float* __restrict to, const float* __restrict cell) const {
    for (size_t c = 0; c < width(); ++c) to[c] += cell[c];
  }

  void add_item(float* __restrict cell, const Item item) const {
    if constexpr (kChannels == Channels::kScalar) {
      add_pair(cell, item.weight, item.weight * item.target);
    } else if constexpr (kChannels == Channels::kClasses) {
      cell[0] += item.weight;
      cell[channel_of(item)] += item.weight;
    } else {
      cell[0] += item.weight;
      const float* __restrict gradient = gradients_of(item);
      for (int k = 0; k < n_channels_; ++k) cell[k + 1] += gradient[k];
    }
  }

 private:
  int n_channels_;
  size_t width_;
  const int* channel_of_;
  const float* gradients_;
};

}  // namespace awe
