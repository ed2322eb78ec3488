// Fitted trees, averaged or boosted.
#include "bindings/arrays.hpp"
#include "prediction/average.hpp"
#include "prediction/shapley.hpp"
#include "prediction/split_arrays.hpp"
#include "prediction/value_changes.hpp"

namespace awe::bindings {

namespace {

using Weights = std::optional<Array<double>>;
using LayoutList = std::vector<std::tuple<int, int, int>>;

std::vector<CodeLayout> checked_layouts(const LayoutList& list) {
  std::vector<CodeLayout> layouts;
  for (const auto& [n_known, other_code, missing_code] : list) {
    const CodeLayout layout{n_known, other_code, missing_code};
    require(0 <= n_known && layout.n_codes() < static_cast<int>(kMaxCodes) &&
                std::max(other_code, missing_code) < layout.n_codes(),
            "a feature's codes are out of range");
    layouts.push_back(layout);
  }
  return layouts;
}

// Calls visit(name, array) for each of the arrays.
template <class Visit>
void for_each_array(SplitArrays& splits, Visit visit) {
  visit("parent", splits.parent);
  visit("feature", splits.feature);
  visit("n_left", splits.n_left);
  visit("set_start", splits.set_start);
  visit("sets", splits.sets);
  visit("missing", splits.missing);
  visit("unseen", splits.unseen);
}

py::dict splits_by_name(const Additive& trees, const LayoutList& list) {
  const std::vector<CodeLayout> layouts = checked_layouts(list);
  require(layouts.size() == trees.lattice()->n_features, "each feature needs its codes");
  auto splits = std::make_unique<SplitArrays>(splits_of(*trees.lattice(), layouts));
  const py::capsule owner(splits.get(), [](void* held) { delete static_cast<SplitArrays*>(held); });
  py::dict arrays;
  for_each_array(*splits.release(), [&](const char* name, auto& values) {
    arrays[name] = py::array(values.size(), values.data(), owner);
  });
  return arrays;
}

// Copies an array of any type of number, with no array in between.
template <class T>
void assign(std::vector<T>& values, const py::array& source) {
  values.resize(source.size());
  const std::vector<py::ssize_t> shape(source.shape(), source.shape() + source.ndim());
  if (!values.empty()) Array<T>(shape, values.data(), py::none())[py::ellipsis()] = source;
}

// A read-only array is kept, not copied: fresh pages for a copy are half the cost of loading a
// model of many classes.
SharedValues shared(Array<double> values) {
  if (values.writeable() || !values.attr("flags").attr("aligned").cast<bool>()) {
    return to_vector(values);
  }
  const auto release = [](PyObject* array) {
    const py::gil_scoped_acquire held;
    Py_DECREF(array);
  };
  return {std::shared_ptr<PyObject>(values.inc_ref().ptr(), release), values.data(),
          static_cast<size_t>(values.size())};
}

Additive from_nodes(const py::dict& arrays, const LayoutList& list, int n_classes) {
  SplitArrays splits;
  for_each_array(splits, [&](const char* name, auto& values) { assign(values, arrays[name]); });
  auto lattice = std::make_shared<Lattice>(lattice_of(splits, checked_layouts(list)));
  lattice->n_classes = n_classes;
  assign(lattice->sums, arrays["sums"]);
  lattice->validate();
  return Additive(std::move(lattice), shared(arrays["values"].cast<Array<double>>()));
}

// `table` is any array with a line for each node.
ValueLines lines_of(const Array<uint32_t>& parent, const py::array& table, size_t width) {
  require(table.ndim() == 2 && table.shape(0) == 2 * parent.size() + 1,
          "the lattice needs values for each node");
  return {parent.data(), static_cast<size_t>(parent.size()), width};
}

// The flags and the changes, or None if there are more than `most` of those.
py::object changes_of(const Array<uint32_t>& parent, const Array<double>& values, size_t most) {
  const ValueLines lines = lines_of(parent, values, values.shape(1));
  Array<uint8_t> flags({lines.n_nodes(), lines.n_flag_bytes()});
  Array<double> changes(most + lines.width);
  const auto n_changes =
      find_changes(lines, values.data(), most, flags.mutable_data(), changes.mutable_data());
  if (!n_changes) return py::none();
  return py::make_tuple(flags, changes[py::slice(0, *n_changes, 1)]);
}

Array<double> values_of(const Array<uint32_t>& parent, const Array<uint8_t>& flags,
                        const Array<double>& changes, size_t width) {
  const ValueLines lines = lines_of(parent, flags, width);
  require(static_cast<size_t>(flags.shape(1)) == lines.n_flag_bytes(), "each value needs a flag");
  Array<double> values({lines.n_nodes(), width});
  apply_changes(lines, flags.data(), changes.data(), changes.size(), values.mutable_data());
  values.attr("setflags")("write"_a = false);
  return values;
}

// `gauss_legendre(n)` gives n points in (-1, 1) and their weights.
Shapley planned_shapley(const Additive& trees, const py::function& gauss_legendre) {
  return Shapley(trees, [&](size_t n_points) {
    const auto [points, weights] =
        gauss_legendre(n_points).cast<std::pair<std::vector<double>, std::vector<double>>>();
    require(points.size() == n_points && weights.size() == n_points, "each point needs a weight");
    Quadrature rule;
    for (double point : points) rule.points.push_back((point + 1) / 2);
    for (double weight : weights) rule.weights.push_back(weight / 2);
    return rule;
  });
}

Array<double> shapley_values(const Shapley& shapley, const Array<Code>& codes, size_t n_threads) {
  const CodeMatrix matrix = code_matrix(codes, shapley.trees().lattice()->n_features);
  Array<double> values({matrix.n_rows, matrix.n_features, shapley.trees().width()});
  double* out = values.mutable_data();
  released(n_threads, [&](const Workers& workers) { shapley.explain(matrix, out, workers); });
  return values;
}

}  // namespace

void bind_prediction(py::module_& module) {
  py::class_<Additive>(module, "Additive")
      .def_static("from_nodes", &from_nodes)
      .def("splits", &splits_by_name)
      .def_property_readonly(
          "lattice",
          [](const Additive& self) { return std::const_pointer_cast<Lattice>(self.lattice()); })
      .def_property_readonly("values",
                             [](const py::object& self) {
                               const auto& additive = self.cast<const Additive&>();
                               const SharedValues& values = additive.values();
                               return view_of(values.data, values.size, additive.width(), self);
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
  py::class_<Shapley>(module, "Shapley")
      .def(py::init(&planned_shapley), py::keep_alive<1, 2>())
      .def("values", &shapley_values);
  module.def("changes_of", &changes_of);
  module.def("values_of", &values_of);
  module.def("support", py::vectorize([](double size, double n_max_classify, double exponent) {
               return Support{n_max_classify, exponent}(size);
             }));
  module.def("average",
             [](std::shared_ptr<Lattice> lattice, double n_max_classify, double exponent) {
               require(n_max_classify > 0 && exponent >= 0, "the weighting is invalid");
               return released(
                   1, [&](const Workers&) { return average(lattice, {n_max_classify, exponent}); });
             });
}

}  // namespace awe::bindings
