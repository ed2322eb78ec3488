// The growing of averaged and boosted lattices.
#include "averaging/branch_grower.hpp"
#include "bindings/arrays.hpp"
#include "boosting/booster.hpp"
#include "losses/log_loss.hpp"
#include "losses/squared_error.hpp"

namespace awe::bindings {
namespace {

// `order` has the row of `codes` for each training row. The rows of `given_codes` follow them.
std::shared_ptr<TrainingRows> make_rows(
    const Array<Code>& codes, const Array<int64_t>& order, const Array<Code>& given_codes,
    const ShapeList& shape_list, const std::vector<uint16_t>& features, const Array<double>& values,
    const Array<double>& weights, const Array<float>& tempered_values,
    const Array<float>& observations, const Array<uint32_t>& turns, int n_classes, double unit,
    double centre, double deviation, bool grouped, uint64_t seed) {
  const size_t width = shape_list.size(), n_training = order.size();
  const CodeMatrix source = code_matrix(codes, width), given = code_matrix(given_codes, width);
  const py::ssize_t n_rows = n_training + given.n_rows;
  require(
      tempered_values.size() == n_rows && observations.size() == n_rows && turns.size() == n_rows,
      "each row needs its tempered value, observations and turn");
  checked_targets(values, weights, n_classes, n_rows);
  require(!n_classes || std::equal(values.data(), values.data() + n_rows, tempered_values.data()),
          "classes cannot be tempered");
  for (uint16_t feature : features) require(feature < width, "no such feature");
  const int64_t* rows = order.data();
  for (size_t index = 0; index < n_training; ++index) {
    require(static_cast<size_t>(rows[index]) < source.n_rows, "no such row");
  }
  std::vector<Code> ordered;
  ordered.reserve(n_rows * width);
  for (size_t index = 0; index < n_training; ++index) {
    constexpr size_t kAhead = 16;  // rows are in random order, so each would wait for memory
    if (index + kAhead < n_training) prefetch(source.row(rows[index + kAhead]));
    ordered.insert(ordered.end(), source.row(rows[index]), source.row(rows[index] + 1));
  }
  const Shapes shapes = checked_shapes(shape_list, {ordered.data(), n_training, width}, 0);
  if (given.n_rows) checked_shapes(shape_list, given, -1);
  ordered.insert(ordered.end(), given.row(0), given.row(given.n_rows));
  RowFacts facts{to_vector(values), to_vector(weights), to_vector(tempered_values),
                 to_vector(observations), to_vector(turns)};
  return std::make_shared<TrainingRows>(
      std::move(ordered), shapes, features, std::move(facts), n_training, n_classes,
      TrainingRows::Scale{unit, centre, deviation}, grouped, seed);
}

void bind_rows(py::module_& module) {
  module.def("hash_features", [](const Array<Code>& codes, const Array<double>& values) {
    const CodeMatrix matrix = code_matrix(codes, codes.shape(1));
    require(static_cast<size_t>(values.size()) == matrix.n_rows, "each row needs a target");
    return released(1, [&](const Workers&) { return hash_features(matrix, values.data()); });
  });
  module.def("hash_rows", [](const Array<Code>& codes, const std::vector<uint16_t>& features,
                             uint64_t seed, size_t n_threads) {
    const CodeMatrix matrix = code_matrix(codes, codes.shape(1));
    for (uint16_t feature : features) require(feature < matrix.n_features, "no such feature");
    return to_array(released(n_threads, [&](const Workers& workers) {
      return hash_rows(matrix, features, seed, workers);
    }));
  });
  py::class_<TrainingRows, std::shared_ptr<TrainingRows>>(module, "TrainingRows")
      .def(py::init(&make_rows), "codes"_a, "order"_a, "given_codes"_a, "shapes"_a, "features"_a,
           "values"_a, "weights"_a, "tempered_values"_a, "observations"_a, "turns"_a, "n_classes"_a,
           "unit"_a, "centre"_a, "deviation"_a, "grouped"_a, "seed"_a);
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
      .def(py::init([](std::shared_ptr<TrainingRows> rows, const Array<uint32_t>& judges,
                       uint32_t n_folds, size_t n_threads) {
        require(n_folds > 1, "branches need folds");
        const std::vector<uint32_t> checked = checked_rows(judges, *rows);
        return released(n_threads, [&](const Workers& workers) {
          return std::make_unique<BranchGrower>(rows, checked, n_folds, workers);
        });
      }))
      .def("__len__", &BranchGrower::n_branches)
      .def(
          "grow",
          [](BranchGrower& self, size_t n_branches, const SplitSettings& settings, size_t max_rows,
             size_t max_nodes, size_t n_shortlisted, size_t n_threads) {
            require(settings.monotonic.empty(), "an average cannot be monotonic");
            released(n_threads, [&](const Workers& workers) {
              self.grow(n_branches, settings, max_rows, max_nodes, n_shortlisted, workers);
            });
          },
          "n_branches"_a, "settings"_a, "max_rows"_a, "max_nodes"_a, "n_shortlisted"_a,
          "n_threads"_a)
      .def("validate",
           [check](const BranchGrower& self, const std::vector<size_t>& chosen,
                   const std::vector<std::pair<double, double>>& settings, size_t n_threads) {
             check(self, chosen);
             std::vector<Support> supports;
             for (const auto& [n_max, exponent] : settings) supports.push_back({n_max, exponent});
             const size_t width = n_outputs(self.rows().targets().n_classes);
             Array<double> sums({supports.size(), self.n_judges(), width});
             Array<double> n_votes(self.n_judges());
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

void bind_losses(py::module_& module) {
  py::class_<Loss, std::shared_ptr<Loss>>(module, "Loss");
  py::class_<SquaredError, Loss, std::shared_ptr<SquaredError>>(module, "SquaredError")
      .def(py::init<>());
  py::class_<LogLoss, Loss, std::shared_ptr<LogLoss>>(module, "LogLoss")
      .def(py::init([](int n_classes) {
             require(n_classes >= 2, "log loss needs two or more classes");
             return make_log_loss(n_classes);
           }),
           "n_classes"_a);
}

std::unique_ptr<Booster> make_booster(std::shared_ptr<TrainingRows> rows,
                                      std::shared_ptr<Loss> loss, const SplitSettings& split,
                                      double learning_rate, double subsample, size_t max_rows,
                                      size_t max_nodes, uint32_t n_folds, uint32_t n_members,
                                      const std::vector<int>& advice, double advice_strength,
                                      double advice_margin, const Array<double>& judging_weights,
                                      size_t n_threads) {
  require(loss->suits(rows->targets().n_classes), "the loss does not suit the rows' target");
  for (const std::vector<int>* directions : {&advice, &split.monotonic}) {
    require(directions->empty() ||
                (directions->size() == rows->shapes().size() && loss->n_outputs() == 1),
            "advice needs a direction for each feature, and one output");
  }
  require(n_members > 0, "a model needs a member");
  const std::vector<double> weights = to_vector(judging_weights);
  require(weights.size() == rows->size(), "each row needs a judging weight");
  const BoostSettings settings{split,   learning_rate, subsample, max_rows,        max_nodes,
                               n_folds, n_members,     advice,    advice_strength, advice_margin};
  return released(n_threads, [&](const Workers& workers) {
    return std::make_unique<Booster>(rows, loss, settings, weights, workers);
  });
}

void bind_boosting(py::module_& module) {
  py::class_<Booster>(module, "Booster")
      .def(py::init(&make_booster), "rows"_a.none(false), "loss"_a.none(false), "split"_a,
           "learning_rate"_a, "subsample"_a, "max_rows"_a, "max_nodes"_a, "n_folds"_a,
           "n_members"_a, "advice"_a, "advice_strength"_a, "advice_margin"_a, "judging_weights"_a,
           "n_threads"_a)
      .def_property_readonly("n_nodes", &Booster::n_nodes)
      .def("advance",
           [](Booster& self, size_t n_rounds, size_t n_threads) {
             return released(n_threads, [&](const Workers& workers) {
               return self.advance(n_rounds, workers);
             });
           })
      .def("held_out_scores",
           [](const Booster& self, size_t n_rounds, const Array<uint32_t>& judges) {
             return to_array(self.held_out_scores(n_rounds, checked_rows(judges, self.rows())),
                             self.n_outputs());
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

void bind_growing(py::module_& module) {
  bind_rows(module);
  bind_averaging(module);
  bind_losses(module);
  bind_boosting(module);
}

}  // namespace awe::bindings
