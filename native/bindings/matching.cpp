#include "bindings/arrays.hpp"
#include "matching/matcher.hpp"

namespace awe::bindings {
namespace {

// Keeps the array that the matcher reads, which saves a copy of the training rows.
struct HeldMatcher : Matcher {
  HeldMatcher(const Array<double>& cells, const Array<int32_t>& labels, double score_factor)
      : Matcher(cells.data(), cells.shape(1), to_vector(labels), score_factor), cells(cells) {}
  Array<double> cells;
};

size_t n_queries_in(const Array<double>& queries, const Matcher& matcher) {
  require(queries.ndim() == 2 && static_cast<size_t>(queries.shape(1)) == matcher.n_features(),
          "queries need a column for each feature");
  return queries.shape(0);
}

}  // namespace

void bind_matching(py::module_& module) {
  py::class_<HeldMatcher>(module, "Matcher")
      .def(py::init([](const Array<double>& cells, const Array<int32_t>& labels, double factor) {
        require(cells.ndim() == 2 && cells.shape(0) == labels.size(), "each row needs a label");
        cells.attr("setflags")("write"_a = false);
        return HeldMatcher(cells, labels, factor);
      }))
      .def_readonly("cells", &HeldMatcher::cells)
      .def_property_readonly("labels",
                             [](const HeldMatcher& self) { return to_array(self.labels()); })
      .def_property_readonly("score_factor", &Matcher::score_factor)
      .def("vote",
           [](const HeldMatcher& self, const Array<double>& queries, int tie_depth,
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
           [](const HeldMatcher& self, const Array<double>& queries, size_t n_threads) {
             const size_t n = n_queries_in(queries, self);
             Array<double> probabilities({n, self.n_labels()});
             double* out = probabilities.mutable_data();
             released(n_threads, [&](const Workers& workers) {
               self.probabilities(queries.data(), n, out, workers);
             });
             return probabilities;
           })
      .def("neighbors", [](const HeldMatcher& self, const Array<double>& query) {
        require(static_cast<size_t>(query.size()) == self.n_features(), "expected one row");
        return to_array(self.neighbors(query.data()));
      });
}

}  // namespace awe::bindings
