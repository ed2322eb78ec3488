#include "../matching.hpp"

#include "arrays.hpp"

namespace awe::bindings {
namespace {

size_t n_queries_in(const Array<double>& queries, const Matcher& matcher) {
  require(queries.ndim() == 2 && static_cast<size_t>(queries.shape(1)) == matcher.n_features(),
          "queries need a column for each feature");
  return queries.shape(0);
}

}  // namespace

void bind_matching(py::module_& module) {
  py::class_<Matcher>(module, "Matcher")
      .def(py::init([](const Array<double>& cells, const Array<int32_t>& labels, double factor) {
        require(cells.ndim() == 2, "expected a table of cells");
        return Matcher(to_vector(cells), cells.shape(1), to_vector(labels), factor);
      }))
      .def_property_readonly("cells",
                             [](const py::object& self) {
                               const auto& matcher = self.cast<const Matcher&>();
                               return view_of(matcher.cells(), matcher.n_features(), self);
                             })
      .def_property_readonly("labels", [](const Matcher& self) { return to_array(self.labels()); })
      .def_property_readonly("score_factor", &Matcher::score_factor)
      .def("vote",
           [](const Matcher& self, const Array<double>& queries, int tie_depth,
              const std::optional<Array<double>>& targets, size_t n_threads) {
             const size_t n = n_queries_in(queries, self);
             require(tie_depth >= 0 &&
                         (!targets || static_cast<size_t>(targets->size()) == self.labels().size()),
                     "each training row needs a target");
             std::vector<int32_t> winners(n);
             std::vector<double> means(n);
             released(n_threads, [&](const Workers& workers) {
               self.vote(queries.data(), n, tie_depth, targets ? targets->data() : nullptr,
                         winners.data(), means.data(), workers);
             });
             return py::make_tuple(to_array(winners), to_array(means));
           })
      .def("probabilities",
           [](const Matcher& self, const Array<double>& queries, size_t n_threads) {
             const size_t n = n_queries_in(queries, self);
             Array<double> probabilities({n, self.n_labels()});
             double* out = probabilities.mutable_data();
             released(n_threads, [&](const Workers& workers) {
               self.probabilities(queries.data(), n, out, workers);
             });
             return probabilities;
           })
      .def("neighbors", [](const Matcher& self, const Array<double>& query) {
        require(static_cast<size_t>(query.size()) == self.n_features(), "expected one row");
        return to_array(self.neighbors(query.data()));
      });
}

}  // namespace awe::bindings
