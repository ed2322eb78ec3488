// Looks rows up in fitted tables, and counts them.
#pragma once

#include "core/workers.hpp"
#include "tables/grids.hpp"

namespace awe {

// Adds a share of each table's cell to some columns of the result: the score, or contributions.
class Lookup {
 public:
  struct Table {
    std::vector<double> values;                     // (cells + 1, width); the last line is 0
    std::vector<std::pair<size_t, double>> shares;  // (column, factor)
  };

  Lookup(Grids grids, std::vector<Table> tables, std::vector<double> start, size_t width)
      : grids_(std::move(grids)),
        tables_(std::move(tables)),
        start_(std::move(start)),
        width_(width) {}

  const Grids& grids() const { return grids_; }
  size_t width() const { return width_; }
  size_t n_columns() const { return start_.size() / width_; }
  // Writes (rows, columns, width).
  void add_up(CodeMatrix codes, double* out, const Workers& workers) const;

 private:
  Grids grids_;
  std::vector<Table> tables_;
  std::vector<double> start_;  // (columns, width)
  size_t width_;
};

// For each table, the target's sums (cells, sums) over the rows in each cell.
std::vector<std::vector<double>> count_cells(const Grids& grids, CodeMatrix codes, Targets targets,
                                             const Workers& workers);

}  // namespace awe
