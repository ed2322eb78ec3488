// The boosting of tables, and the tidying of their cells.
#include <cstdlib>

#include "bindings/arrays.hpp"
#include "tables/margins.hpp"
#include "tables/merging.hpp"
#include "tables/table_booster.hpp"

namespace awe::bindings {
namespace {

using SideList = std::vector<std::tuple<int, int, int>>;

Sides checked_sides(const SideList& list, size_t n_cells) {
  Sides sides;
  double n_places = 1;
  for (const auto& [size, n_ordered, direction] : list) {
    require(0 <= n_ordered && n_ordered <= size && std::abs(direction) <= 1, "a side is invalid");
    sides.push_back({size, n_ordered, direction});
    n_places *= size;
  }
  require(!sides.empty() && sides.size() <= kMostAxes && n_cells > 0 && n_places == n_cells,
          "the sides do not match the cells");
  return sides;
}

std::vector<Sides> sides_for(const TableBooster& booster, const Grids& grids,
                             const std::vector<SideList>& lists) {
  require(lists.size() == grids.grids.size(), "each table needs its sides");
  for (const Axis& axis : grids.axes) {
    const size_t n_codes = booster.rows().rows().shapes().at(axis.feature).n_codes;
    require(axis.positions.size() == n_codes + 1, "an axis does not match its feature");
  }
  std::vector<Sides> sides;
  for (const Grid& grid : grids.grids) {
    require(grid.n_cells() <= kMostCells, "a table has too many cells");
    sides.push_back(checked_sides(lists[sides.size()], grid.n_cells()));
    require(!has_rule(sides.back()) || booster.rows().width() == 1, "a rule needs one output");
  }
  return sides;
}

std::vector<Lanes> to_lanes(const Array<float>& numbers, size_t n) {
  require(static_cast<size_t>(numbers.size()) == n * kLanes, "expected a number for each fold");
  std::vector<Lanes> lanes(n);
  std::copy_n(numbers.data(), n * kLanes, numbers_of(lanes.data()));
  return lanes;
}

std::vector<double> checked_weights(const Array<double>& array) {
  std::vector<double> weights = to_vector(array);
  require(all_within(weights.data(), weights.size(), 1e-100, 1e100), "weights must be positive");
  return weights;
}

void bind_tidying(py::module_& module) {
  module.def("make_monotonic", [](const SideList& sides, const Array<double>& weights,
                                  const Array<double>& given) {
    std::vector<double> values = to_vector(given);
    require(weights.size() == given.size(), "each cell needs a weight");
    make_monotonic(checked_sides(sides, values.size()), checked_weights(weights), values);
    return to_array(values);
  });
  module.def("take_means", [](const Array<double>& weights, const Array<double>& given,
                              const std::vector<Array<uint32_t>>& groupings, int n_rounds) {
    require(given.ndim() == 2 && given.size() > 0 && given.shape(0) == weights.size(),
            "each cell needs a line of values");
    const size_t width = given.shape(1);
    std::vector<Margin> margins;
    for (const Array<uint32_t>& groups : groupings) {
      require(groups.size() == weights.size(), "each cell needs a group");
      const size_t last = *std::max_element(groups.data(), groups.data() + groups.size());
      margins.push_back({to_vector(groups), std::vector<double>((last + 1) * width)});
    }
    Array<double> left({given.shape(0), given.shape(1)}, given.data());
    take_means(to_vector(weights), width, n_rounds, left.mutable_data(), margins);
    py::list means;
    for (const Margin& margin : margins) means.append(to_array(margin.means, width));
    return py::make_tuple(left, means);
  });
  module.def("order_joins", [](const SideList& list, const Array<double>& weights,
                               const Array<double>& given) {
    const Sides sides = checked_sides(list, weights.size());
    for (const Side& side : sides) require(side.size > 1, "an axis needs two places");
    std::vector<double> values = to_vector(given), table;
    require(given.ndim() == 2 && given.shape(0) == weights.size() &&
                all_within(values.data(), values.size(), -1e50, 1e50),
            "each cell needs a line of values");
    for (const Join& join :
         order_joins(sides, given.shape(1), checked_weights(weights), std::move(values))) {
      table.insert(table.end(), {static_cast<double>(join.axis), static_cast<double>(join.position),
                                 join.cost, static_cast<double>(join.n_cells)});
    }
    return to_array(table, 4);
  });
}

void bind_table_booster(py::module_& module) {
  module.attr("N_LANES") = kLanes;
  module.attr("MOST_CELLS") = kMostCells;
  py::class_<StepSettings>(module, "StepSettings")
      .def(py::init<float, int, float, float>(), "rate"_a, "n_steps"_a, "l2"_a, "row_weight"_a);
  py::class_<TableBooster>(module, "TableBooster")
      .def(
          py::init([](std::shared_ptr<TrainingRows> rows, std::shared_ptr<Loss> loss,
                      bool holds_out, const Array<uint32_t>& judges, const Array<double>& weights) {
            require(loss->suits(rows->targets().n_classes), "the loss does not suit the target");
            require(judges.size() == weights.size(), "each judge needs a weight");
            return std::make_unique<TableBooster>(LaneRows(rows, loss, holds_out),
                                                  checked_rows(judges, *rows), to_vector(weights));
          }),
          "rows"_a.none(false), "loss"_a.none(false), "holds_out"_a, "judges"_a, "weights"_a)
      .def_property_readonly(
          "start",
          [](const TableBooster& self) {
            const Start& start = self.rows().start();
            return py::make_tuple(
                Array<float>({start.scores.size(), kLanes}, numbers_of(self.intercept().data())),
                start.offset, start.unit);
          })
      .def("probe",
           [](TableBooster& self, const Grids& grids, const std::vector<SideList>& lists,
              size_t n_rows, const StepSettings& settings, size_t n_threads) {
             const std::vector<Sides> sides = sides_for(self, grids, lists);
             n_rows = std::min(n_rows, self.rows().rows().n_training());
             const std::vector<Lanes> evidence = released(n_threads, [&](const Workers& workers) {
               return self.probe(grids, sides, n_rows, settings, workers);
             });
             return Array<float>({evidence.size(), kLanes}, numbers_of(evidence.data()));
           })
      .def("add",
           [](TableBooster& self, const Grids& grids, const std::vector<SideList>& lists,
              const Array<float>& given, size_t n_threads) {
             const std::vector<Sides> sides = sides_for(self, grids, lists);
             const std::vector<Lanes> lanes = to_lanes(given, sides.size());
             return released(n_threads, [&](const Workers& workers) {
               return self.add(grids, sides, lanes, workers);
             });
           })
      .def("drop", &TableBooster::drop)
      .def("mark", &TableBooster::mark)
      .def("rewind", &TableBooster::rewind)
      .def("shift",
           [](TableBooster& self, const Array<float>& values) {
             self.shift(to_lanes(values, self.rows().width()).data());
           })
      .def("set_values",
           [](TableBooster& self, int term, const Array<float>& values) {
             const size_t n = self.values(term).size() - self.rows().width();
             self.set_values(term, to_lanes(values, n).data());
           })
      .def("sweep",
           [](TableBooster& self, const StepSettings& settings, size_t n_threads) {
             released(n_threads, [&](const Workers& workers) { self.sweep(settings, workers); });
           })
      .def("loss",
           [](TableBooster& self, size_t n_threads) {
             return released(n_threads, [&](const Workers& workers) { return self.loss(workers); });
           })
      .def("dispersion",
           [](TableBooster& self, size_t n_threads) {
             return released(n_threads,
                             [&](const Workers& workers) { return self.dispersion(workers); });
           })
      .def("loss_without",
           [](TableBooster& self, const std::vector<int>& terms, size_t n_threads) {
             return released(n_threads, [&](const Workers& workers) {
               return self.loss_without(terms, workers);
             });
           })
      .def("held_out_scores",
           [](TableBooster& self, size_t n_threads) {
             return to_array(
                 released(n_threads,
                          [&](const Workers& workers) { return self.held_out_scores(workers); }),
                 self.rows().width());
           })
      .def("values",
           [](const TableBooster& self, int term) {
             const std::vector<Lanes>& values = self.values(term);
             const size_t width = self.rows().width();
             return Array<float>({values.size() / width - 1, width, kLanes},
                                 numbers_of(values.data()));
           })
      .def("curvatures", [](TableBooster& self, int term, size_t n_threads) {
        std::vector<double> totals = released(
            n_threads, [&](const Workers& workers) { return self.curvatures(term, workers); });
        totals.pop_back();
        return to_array(totals);
      });
}

}  // namespace

void bind_table_fitting(py::module_& module) {
  bind_tidying(module);
  bind_table_booster(module);
}

}  // namespace awe::bindings
