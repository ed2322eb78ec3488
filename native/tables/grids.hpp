// Which cell of each table a row is in.
#pragma once

#include <utility>

#include "core/codes.hpp"

namespace awe {

constexpr size_t kMostAxes = 3;

// One side of a table: the position that each code of a feature has on it.
struct Axis {
  size_t feature;
  std::vector<int16_t> positions;  // from code -1, whose position is -1
  int32_t size;
};

// A table has a cell for every place on its axes, in row-major order, or for the listed ones alone.
class Grid {
 public:
  Grid(std::vector<size_t> axes, size_t n_places) : axes_(std::move(axes)), n_cells_(n_places) {}
  void list(const std::vector<int32_t>& places);

  const std::vector<size_t>& axes() const { return axes_; }
  size_t n_cells() const { return n_cells_; }
  bool is_listed() const { return !slots_.empty(); }
  // The cell of a listed place, or n_cells.
  uint32_t cell_at(int32_t place) const;

 private:
  size_t slot_of(int32_t place) const;

  std::vector<size_t> axes_;
  size_t n_cells_;
  std::vector<std::pair<int32_t, uint32_t>> slots_;  // (place, cell), hashed by place
};

// Tables whose axes may be shared.
struct Grids {
  std::vector<Axis> axes;
  std::vector<Grid> grids;
};

// Whether every code that these grids would look up in the rows is on their axes.
bool covers(const Grids& grids, CodeMatrix codes);

// Finds the cells of a block of rows. It looks up each axis once for all the tables that have it.
class CellFinder {
 public:
  static constexpr size_t kBlockRows = 256;  // whose codes and positions stay in cache

  CellFinder(const Grids& grids, size_t most_rows);
  void seek(CodeMatrix block);
  // Valid until the next call. A row that has no cell gets the table's n_cells.
  const uint32_t* cells(size_t grid);

 private:
  const int16_t* positions(size_t axis);

  const Grids& grids_;
  CodeMatrix block_{};
  std::vector<uint32_t> cells_;
  std::vector<int16_t> positions_;
  std::vector<bool> is_found_;
};

}  // namespace awe
