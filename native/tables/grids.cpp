#include "tables/grids.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "core/vectors.hpp"

namespace awe {
namespace {

constexpr int32_t kNowhere = -1;
// Most rows are in no listed cell, and a sparse hash table tells them so at its first slot.
constexpr size_t kSlotsACell = 4;

void find_places(size_t n_rows, const int16_t* const* sides, const int32_t* strides, uint32_t none,
                 uint32_t* __restrict places) {
  const int16_t *first = sides[0], *second = sides[1], *third = sides[2];
  const int32_t first_stride = strides[0], second_stride = strides[1], third_stride = strides[2];
  for (size_t row = 0; row < n_rows; ++row) {
    const int32_t a = first[row], b = second[row], c = third[row];
    const uint32_t place = a * first_stride + b * second_stride + c * third_stride;
    places[row] = (a | b | c) < 0 ? none : place;
  }
}

}  // namespace

void Grid::list(const std::vector<int32_t>& places) {
  n_cells_ = places.size();
  slots_.assign(kSlotsACell * n_cells_ + 1, {kNowhere, n_cells_});
  for (uint32_t cell = 0; cell < n_cells_; ++cell) {
    slots_[slot_of(places[cell])] = {places[cell], cell};
  }
}

size_t Grid::slot_of(int32_t place) const {
  size_t slot = scale_hash(mix(place), slots_.size());
  while ((slots_[slot].first != place) & (slots_[slot].first != kNowhere)) {
    if (++slot == slots_.size()) slot = 0;
  }
  return slot;
}

uint32_t Grid::cell_at(int32_t place) const { return slots_[slot_of(place)].second; }

bool covers(const Grids& grids, CodeMatrix codes) {
  std::vector<Code> highest(codes.n_features, INT16_MAX);
  for (const Axis& axis : grids.axes) {
    if (axis.feature >= codes.n_features) return false;
    highest[axis.feature] = std::min<int>(highest[axis.feature], axis.positions.size() - 2);
  }
  return codes_within(codes, -1, highest);
}

CellFinder::CellFinder(const Grids& grids, size_t most_rows)
    : grids_(grids),
      cells_(std::min(most_rows, kBlockRows)),
      positions_(cells_.size() * grids.axes.size()) {}

void CellFinder::seek(CodeMatrix block) {
  block_ = block;
  is_found_.assign(grids_.axes.size(), false);
}

const int16_t* CellFinder::positions(size_t index) {
  int16_t* __restrict found = &positions_[index * cells_.size()];
  if (is_found_[index]) return found;
  is_found_[index] = true;
  const Axis& axis = grids_.axes[index];
  const Code* codes = block_.data + axis.feature;
  const int16_t* of_code = axis.positions.data() + 1;
  const size_t n_rows = block_.n_rows, stride = block_.n_features;
#pragma GCC unroll 8
  for (size_t row = 0; row < n_rows; ++row) found[row] = of_code[codes[row * stride]];
  return found;
}

const uint32_t* CellFinder::cells(size_t index) {
  const Grid& grid = grids_.grids[index];
  // A table of fewer axes repeats its first, with a stride of 0.
  const int16_t* sides[kMostAxes];
  int32_t strides[kMostAxes] = {}, stride = 1;
  for (size_t side = kMostAxes; side-- > 0;) {
    const bool exists = side < grid.axes().size();
    const size_t axis = grid.axes()[exists ? side : 0];
    sides[side] = positions(axis);
    if (exists) stride = (strides[side] = stride) * grids_.axes[axis].size;
  }
  const size_t n = block_.n_rows;
  const uint32_t none = grid.is_listed() ? kNowhere : grid.n_cells();
  vectorized([&] { find_places(n, sides, strides, none, cells_.data()); });
  if (grid.is_listed()) {
    for (size_t row = 0; row < n; ++row) cells_[row] = grid.cell_at(cells_[row]);
  }
  return cells_.data();
}

}  // namespace awe
