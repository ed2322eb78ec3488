// Fitted tables: their grids, look-ups and counts.
#include "bindings/arrays.hpp"
#include "tables/lookup.hpp"

namespace awe::bindings {
namespace {

// (feature, the position of each code, size) and (axes, the listed places or None).
using AxisList = std::vector<std::tuple<size_t, Array<int16_t>, int32_t>>;
using GridList = std::vector<std::pair<std::vector<size_t>, std::optional<Array<int32_t>>>>;
using ShareList = std::vector<std::pair<size_t, double>>;

Grids make_grids(const AxisList& axes, const GridList& grids) {
  Grids made;
  for (const auto& [feature, positions, size] : axes) {
    Axis axis{feature, {-1}, size};
    axis.positions.insert(axis.positions.end(), positions.data(),
                          positions.data() + positions.size());
    require(size > *std::max_element(axis.positions.begin(), axis.positions.end()) && size > 0 &&
                *std::min_element(axis.positions.begin(), axis.positions.end()) == -1,
            "a code's position is off its axis");
    made.axes.push_back(std::move(axis));
  }
  for (const auto& [numbers, listed] : grids) {
    require(!numbers.empty() && numbers.size() <= kMostAxes, "a table has one to three axes");
    double n_places = 1;
    for (size_t axis : numbers) n_places *= made.axes.at(axis).size;
    require(n_places <= INT32_MAX, "a table is too large");
    Grid& grid = made.grids.emplace_back(numbers, n_places);
    if (!listed) continue;
    const std::vector<int32_t> places = to_vector(*listed);
    for (int32_t place : places) require(0 <= place && place < n_places, "a cell is off its grid");
    grid.list(places);
  }
  return made;
}

CodeMatrix codes_for(const Grids& grids, const Array<Code>& codes) {
  require(codes.ndim() == 2, "codes need rows and columns");
  const CodeMatrix matrix = code_matrix(codes, codes.shape(1));
  require(covers(grids, matrix), "a code is off its axis");
  return matrix;
}

Lookup make_lookup(const Grids& grids, const std::vector<Array<double>>& values,
                   const std::vector<ShareList>& shares, const Array<double>& start) {
  require(start.ndim() == 2 && start.size() > 0 && values.size() == grids.grids.size() &&
              shares.size() == values.size(),
          "each table needs values and shares");
  const size_t n_columns = start.shape(0), width = start.shape(1);
  std::vector<Lookup::Table> tables;
  for (size_t index = 0; index < values.size(); ++index) {
    Lookup::Table table{to_vector(values[index]), shares[index]};
    require(table.values.size() == grids.grids[index].n_cells() * width, "each cell needs a value");
    for (const auto& share : table.shares) require(share.first < n_columns, "no such column");
    table.values.resize(table.values.size() + width);
    tables.push_back(std::move(table));
  }
  return Lookup(grids, std::move(tables), to_vector(start), width);
}

}  // namespace

void bind_tables(py::module_& module) {
  py::class_<Grids>(module, "Grids")
      .def(py::init(&make_grids))
      .def("cells",
           [](const Grids& self, const Array<Code>& codes) {
             const CodeMatrix matrix = codes_for(self, codes);
             Array<uint32_t> cells({self.grids.size(), matrix.n_rows});
             CellFinder finder(self, matrix.n_rows);
             Workers{}.run_blocks(
                 matrix.n_rows, CellFinder::kBlockRows, [&](size_t begin, size_t end, size_t) {
                   finder.seek(matrix.slice(begin, end));
                   for (size_t grid = 0; grid < self.grids.size(); ++grid) {
                     std::copy_n(finder.cells(grid), end - begin, cells.mutable_data(grid, begin));
                   }
                 });
             return cells;
           })
      .def("count",
           [](const Grids& self, const Array<Code>& codes, const Array<double>& values,
              const std::optional<Array<double>>& weights, int n_classes, size_t n_threads) {
             const CodeMatrix matrix = codes_for(self, codes);
             const Targets targets = checked_targets(values, weights, n_classes, matrix.n_rows);
             py::list tables;
             for (const auto& sums : released(n_threads, [&](const Workers& workers) {
                    return count_cells(self, matrix, targets, workers);
                  })) {
               tables.append(to_array(sums, targets.n_sums()));
             }
             return tables;
           });
  py::class_<Lookup>(module, "Lookup")
      .def(py::init(&make_lookup))
      .def("add_up", [](const Lookup& self, const Array<Code>& codes, size_t n_threads) {
        const CodeMatrix matrix = codes_for(self.grids(), codes);
        Array<double> sums({matrix.n_rows, self.n_columns(), self.width()});
        double* out = sums.mutable_data();
        released(n_threads, [&](const Workers& workers) { self.add_up(matrix, out, workers); });
        return sums;
      });
}

}  // namespace awe::bindings
