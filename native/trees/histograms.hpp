// Sums a node's rows by the codes of a few columns at a time.
#pragma once

#include "trees/feature_sampler.hpp"
#include "trees/node_summary.hpp"
#include "trees/split_columns.hpp"

namespace awe {

// One column's sums in one node.
struct Histogram {
  uint16_t column;
  FeatureShape shape;
  const float* cells;    // one for each code, in the node's layout
  const Code* occupied;  // the codes that the node's rows have, in order
  size_t n_occupied;
};

template <Channels kChannels>
class HistogramBuilder {
 public:
  using Node = NodeSummary<kChannels>;

  explicit HistogramBuilder(const Candidates& candidates)
      : codes_(candidates.codes),
        shapes_(candidates.shapes),
        most_codes_(candidates.most_codes()),
        cells_(ColumnBatch::kMost * most_codes_ *
               CellLayout<kChannels>::width_for(candidates.n_classes)),
        occupied_(most_codes_ + 1),
        seen_(most_codes_ / 64 + 1) {}

  // Calls use(position in the batch, histogram) for each column. A histogram lasts for that call.
  template <class Use>
  void build(const Node& node, const ColumnBatch& batch, Use&& use) {
    if constexpr (kChannels == Channels::kDense) {
      vectorized([&] { fill(node, batch); });
    } else {
      fill(node, batch);
    }
    for (size_t slot = 0; slot < batch.size; ++slot) {
      const uint16_t column = batch.columns[slot];
      float* cells = cells_of(node, slot);
      const size_t n_occupied = list_occupied(node, column, cells);
      use(slot, Histogram{column, shapes_[column], cells, occupied_.data(), n_occupied});
      // A small node touches few cells, so only those are cleared.
      for (size_t i = 0; i < n_occupied; ++i) {
        node.layout.clear(cells + occupied_[i] * node.layout.width());
      }
    }
  }

 private:
  // With up to so many codes an item, and a few more, the cells are searched for those in use.
  // Beyond that most are empty, and the items' codes are read again.
  static constexpr size_t kSearchedCodesAnItem = 2, kSearchedCodes = 8;

  float* cells_of(const Node& node, size_t slot) {
    return cells_.data() + slot * most_codes_ * node.layout.width();
  }

  // Each size of batch has its own loop, in which the loop over columns is unrolled.
  template <size_t kSize = ColumnBatch::kMost>
  void fill(const Node& node, const ColumnBatch& batch) {
    if (batch.size == kSize) return fill_columns<kSize>(node, batch);
    if constexpr (kSize > 1) fill<kSize - 1>(node, batch);
  }

  template <size_t kSize>
  void fill_columns(const Node& node, const ColumnBatch& batch) {
    float* histograms[kSize];
    size_t columns[kSize];
    for (size_t slot = 0; slot < kSize; ++slot) {
      histograms[slot] = cells_of(node, slot);
      columns[slot] = batch.columns[slot];
    }
    const CellLayout<kChannels> layout = node.layout;
    const CodeMatrix codes = codes_;
    for (const Item *next = node.items, *end = next + node.n_items; next != end; ++next) {
      const Item item = *next;
      const Code* row = codes.row(item.row);
      for (size_t slot = 0; slot < kSize; ++slot) {
        layout.add_item(histograms[slot] + row[columns[slot]] * layout.width(), item);
      }
    }
  }

  // Writes `occupied_`, and returns its length.
  size_t list_occupied(const Node& node, uint16_t column, const float* cells) {
    const size_t n_codes = shapes_[column].n_codes;
    Code* occupied = occupied_.data();
    size_t n = 0;
    if (n_codes <= kSearchedCodesAnItem * node.n_items + kSearchedCodes) {
      for (size_t code = 0; code < n_codes; ++code) {
        occupied[n] = code;
        n += cells[code * node.layout.width()] != 0;
      }
      return n;
    }
    const CodeMatrix codes = codes_;
    for (const Item *item = node.items, *end = item + node.n_items; item != end; ++item) {
      const Code code = codes.row(item->row)[column];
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

  CodeMatrix codes_;
  const Shapes& shapes_;
  size_t most_codes_;
  std::vector<float> cells_;  // (batch, codes, width); all 0 between calls
  std::vector<Code> occupied_;
  std::vector<uint64_t> seen_;  // a bit for each code; all 0 between calls
};

}  // namespace awe
