// Fitted trees, averaged or boosted.
#include "bindings/arrays.hpp"
#include "prediction/average.hpp"

namespace awe::bindings {

using Weights = std::optional<Array<double>>;

void bind_prediction(py::module_& module) {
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

}  // namespace awe::bindings
