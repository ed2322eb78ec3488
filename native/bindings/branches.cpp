// Averaged and boosted lattices.
#include "../averaging.hpp"
#include "../boosting.hpp"
#include "arrays.hpp"

namespace awe::bindings {
namespace {

using Weights = std::optional<Array<double>>;

void bind_additive(py::module_& module) {
  py::class_<Additive>(module, "Additive")
      .def(py::init([](std::shared_ptr<Lattice> lattice, const Array<double>& values) {
        return Additive(std::move(lattice), to_vector(values));
      }))
      .def_property_readonly(
          "lattice",
          [](const Additive& self) { return std::const_pointer_cast<Lattice>(self.lattice()); })
      .def_property_readonly("values",
                             [](const py::object& self) {
                               const auto& additive = self.cast<const Additive&>();
                               return view_of(additive.values(), additive.width(), self);
                             })
      .def("estimate",
           [](const Additive& self, const Array<Code>& codes, bool with_contributions,
              size_t n_threads) {
             const CodeMatrix matrix = code_matrix(codes, self.lattice()->n_features);
             return estimates_of(matrix, self.width(), with_contributions, n_threads,
                                 [&](double* out, double* terms, const Workers& workers) {
                                   self.estimate(matrix, out, terms, workers);
                                 });
           })
      .def("trace",
           [](const Additive& self, const Array<Code>& row) {
             require(static_cast<size_t>(row.size()) == self.lattice()->n_features,
                     "expected one row");
             return self.trace(row.data());
           })
      .def("count", [](const Additive& self, const Array<Code>& codes, const Array<double>& values,
                       const Weights& weights, size_t n_threads) {
        const Lattice& lattice = *self.lattice();
        const CodeMatrix matrix = code_matrix(codes, lattice.n_features);
        const Targets targets = checked_targets(values, weights, lattice.n_classes, matrix.n_rows);
        return to_array(released(n_threads,
                                 [&](const Workers& workers) {
                                   return self.walker().count(matrix, targets, workers);
                                 }),
                        lattice.n_sums());
      });
  module.def("average",
             [](std::shared_ptr<Lattice> lattice, double n_max_classify, double exponent) {
               require(n_max_classify > 0 && exponent >= 0, "the weighting is invalid");
               return released(
                   1, [&](const Workers&) { return average(lattice, {n_max_classify, exponent}); });
             });
}

void bind_rows(py::module_& module) {
  py::class_<DistinctRows, std::shared_ptr<DistinctRows>>(module, "DistinctRows")
      .def(py::init([](const Array<Code>& codes, const ShapeList& shape_list,
                       const Array<double>& values, const Weights& weights, int n_classes,
                       uint64_t seed, size_t n_threads) {
        const CodeMatrix matrix = code_matrix(codes, shape_list.size());
        const Shapes shapes = checked_shapes(shape_list, matrix, 0);
        const Targets targets = checked_targets(values, weights, n_classes, matrix.n_rows);
        return released(n_threads, [&](const Workers& workers) {
          return std::make_shared<DistinctRows>(matrix, shapes, targets, seed, workers);
        });
      }))
      .def("__len__", &DistinctRows::size)
      .def_property_readonly("unit", &DistinctRows::unit)
      .def_property_readonly(
          "n_varying", [](const DistinctRows& self) { return self.varying_features().size(); })
      .def("head", [](const DistinctRows& self, size_t n) {
        n = std::min(n, self.size());
        const size_t d = self.shapes().size();
        return py::make_tuple(Array<Code>({n, d}, self.codes().data),
                              Array<double>(n, self.targets().values),
                              Array<double>(n, self.targets().weights));
      });
  py::class_<SplitSettings>(module, "SplitSettings")
      .def(py::init<int, double, double, size_t, size_t, double, std::vector<int>>(), "max_depth"_a,
           "feature_fraction"_a, "min_leaf_rows"_a, "random_cut_rows"_a, "max_scanned_rows"_a,
           "l2"_a = 0.0, "monotonic"_a = std::vector<int>());
}

void bind_averaging(py::module_& module) {
  const auto check = [](const BranchGrower& self, const std::vector<size_t>& chosen) {
    for (size_t index : chosen) require(index < self.n_branches(), "no such branch");
  };
  py::class_<BranchGrower>(module, "BranchGrower")
      .def(py::init<std::shared_ptr<DistinctRows>, size_t>())
      .def("__len__", &BranchGrower::n_branches)
      .def(
          "grow",
          [](BranchGrower& self, size_t n_branches, const SplitSettings& settings, uint32_t n_folds,
             size_t max_rows, size_t max_nodes, size_t n_shortlisted, size_t n_threads) {
            require(n_folds > 1 && settings.monotonic.empty(), "the settings are invalid");
            released(n_threads, [&](const Workers& workers) {
              self.grow(n_branches, settings, n_folds, max_rows, max_nodes, n_shortlisted, workers);
            });
          },
          "n_branches"_a, "settings"_a, "n_folds"_a, "max_rows"_a, "max_nodes"_a, "n_shortlisted"_a,
          "n_threads"_a)
      .def("validate",
           [check](const BranchGrower& self, const std::vector<size_t>& chosen,
                   const std::vector<std::pair<double, double>>& settings, size_t n_threads) {
             check(self, chosen);
             std::vector<Support> supports;
             for (const auto& [n_max, exponent] : settings) supports.push_back({n_max, exponent});
             const size_t width = n_outputs(self.rows().targets().n_classes);
             Array<double> sums({supports.size(), self.n_validation(), width});
             Array<double> n_votes(self.n_validation());
             double *out = sums.mutable_data(), *votes = n_votes.mutable_data();
             std::fill_n(out, sums.size(), 0.0);
             std::fill_n(votes, n_votes.size(), 0.0);
             released(n_threads, [&](const Workers& workers) {
               self.validate(chosen, supports, out, votes, workers);
             });
             return py::make_tuple(sums, n_votes);
           })
      .def("join", [check](const BranchGrower& self, const std::vector<size_t>& chosen) {
        check(self, chosen);
        return released(
            1, [&](const Workers&) { return std::make_shared<Lattice>(self.join(chosen)); });
      });
}

Array<double> violation_table(const std::vector<Violation>& violations) {
  std::vector<double> cells;
  for (const Violation& v : violations) {
    cells.insert(cells.end(), {static_cast<double>(v.node), v.left_before, v.right_before,
                               v.left_after, v.right_after});
  }
  return to_array(cells, 5);
}

void bind_boosting(py::module_& module) {
  py::class_<Booster>(module, "Booster")
      .def(py::init([](std::shared_ptr<DistinctRows> rows, const SplitSettings& split,
                       double learning_rate, double subsample, size_t max_rows, size_t max_nodes,
                       uint32_t n_folds, uint32_t n_members, const std::vector<int>& advice,
                       double advice_strength, double advice_margin) {
             for (const std::vector<int>* directions : {&advice, &split.monotonic}) {
               require(directions->empty() || (directions->size() == rows->shapes().size() &&
                                               rows->targets().n_classes <= 2),
                       "advice needs a direction for each feature, and one output");
             }
             require(n_members > 0, "a model needs a member");
             return Booster(rows, {split, learning_rate, subsample, max_rows, max_nodes, n_folds,
                                   n_members, advice, advice_strength, advice_margin});
           }),
           "rows"_a, "split"_a, "learning_rate"_a, "subsample"_a, "max_rows"_a, "max_nodes"_a,
           "n_folds"_a, "n_members"_a, "advice"_a, "advice_strength"_a, "advice_margin"_a)
      .def_property_readonly("n_nodes", &Booster::n_nodes)
      .def("advance",
           [](Booster& self, size_t n_rounds, size_t n_threads) {
             return released(n_threads, [&](const Workers& workers) {
               return self.advance(n_rounds, workers);
             });
           })
      .def("held_out_scores",
           [](const Booster& self, size_t n_rounds, size_t n_rows) {
             return to_array(self.held_out_scores(n_rounds, std::min(n_rows, self.rows().size())),
                             n_outputs(self.rows().targets().n_classes));
           })
      .def("finish", [](const Booster& self, size_t n_rounds) {
        BoostedLattice model = released(1, [&](const Workers&) { return self.finish(n_rounds); });
        return py::make_tuple(std::move(model.additive), to_array(model.rounds),
                              violation_table(model.violations));
      });
  module.def("apply_advice", [](const std::vector<std::tuple<int, int, int, double>>& nodes,
                                double strength, double margin, std::vector<double> values) {
    std::vector<OrderedNode> tree;
    const int n = nodes.size();
    for (const auto& [left, right, direction, size] : nodes) {
      const int index = tree.size();
      require(left < 0 || (std::min(left, right) > index && std::max(left, right) < n),
              "not a tree");
      tree.push_back({left, right, direction, size});
    }
    require(values.size() == tree.size(), "each node needs a value");
    apply_advice(tree, strength, margin, values);
    return values;
  });
}

}  // namespace

void bind_branches(py::module_& module) {
  bind_additive(module);
  bind_rows(module);
  bind_averaging(module);
  bind_boosting(module);
}

}  // namespace awe::bindings
