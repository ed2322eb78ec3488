#include "bindings/arrays.hpp"
#include "published/growing_rule.hpp"
#include "published/weighting.hpp"

namespace awe::bindings {
namespace {

struct Published {
  std::shared_ptr<const Lattice> lattice;
  PublishedWeighting weighting;
};

std::shared_ptr<Lattice> grow(const Array<Code>& codes, const ShapeList& shape_list,
                              const Array<double>& labels, int n_classes,
                              int max_fully_connected_depth, int max_depth, int features_per_node,
                              int n_min_to_add_leaf, double node_split_fraction, uint64_t seed,
                              size_t max_links, size_t n_threads) {
  const CodeMatrix matrix = code_matrix(codes, shape_list.size());
  const Shapes shapes = checked_shapes(shape_list, matrix, -1);
  const Targets targets = checked_targets(labels, std::nullopt, n_classes, matrix.n_rows);
  require(n_classes > 0 && n_min_to_add_leaf > 0 && features_per_node > 0,
          "a size is not positive");
  const PublishedGrowth growth{
      max_fully_connected_depth, max_depth, features_per_node, n_min_to_add_leaf,
      node_split_fraction,       seed,      max_links};
  return released(n_threads, [&](const Workers& workers) {
    return std::make_shared<Lattice>(grow_published(matrix, shapes, targets, growth, workers));
  });
}

// The one code that meets each link.
Array<uint16_t> link_codes(const Lattice& lattice) {
  Array<uint16_t> codes(lattice.links.size());
  uint16_t* out = codes.mutable_data();
  for (const Link& link : lattice.links) *out++ = only_code(0) - link.set;
  return codes;
}

std::shared_ptr<Lattice> from_links(size_t n_features, int n_classes,
                                    const Array<uint32_t>& first_link,
                                    const Array<uint32_t>& children,
                                    const Array<uint16_t>& features, const Array<uint16_t>& codes,
                                    const Array<double>& sums) {
  const py::ssize_t n_links = children.size();
  require(features.size() == n_links && codes.size() == n_links,
          "the lattice's link arrays differ in length");
  auto lattice = std::make_shared<Lattice>(
      Lattice{n_features, n_classes, to_vector(first_link), {}, {}, to_vector(sums)});
  lattice->links.reserve(n_links);
  for (py::ssize_t i = 0; i < n_links; ++i) {
    lattice->links.push_back(
        {children.data()[i], only_code(codes.data()[i]), features.data()[i], 0});
  }
  lattice->validate();
  validate_published(*lattice);
  return lattice;
}

}  // namespace

void bind_published(py::module_& module) {
  py::register_exception<LatticeTooLarge>(module, "LatticeTooLarge");
  py::enum_<Scaling>(module, "Scaling")
      .value("reciprocal", Scaling::kReciprocal)
      .value("imbalanced_reciprocal", Scaling::kImbalancedReciprocal)
      .value("logit", Scaling::kLogit)
      .value("none", Scaling::kNone);
  py::enum_<Usefulness>(module, "Usefulness")
      .value("none", Usefulness::kNone)
      .value("simple", Usefulness::kSimple)
      .value("scaled", Usefulness::kScaled);

  module.def("grow_published", &grow, "codes"_a, "shapes"_a, "labels"_a, "n_classes"_a,
             "max_fully_connected_depth"_a, "max_depth"_a, "features_per_node"_a,
             "n_min_to_add_leaf"_a, "node_split_fraction"_a, "seed"_a, "max_links"_a,
             "n_threads"_a);
  module.def("published_link_codes", &link_codes);
  module.def("published_from_links", &from_links);

  py::class_<Published>(module, "Published")
      .def(py::init([](std::shared_ptr<Lattice> lattice, double n_max_classify,
                       double noise_exponent, double n_noise, Scaling scaling,
                       Usefulness usefulness) {
        require(n_max_classify > 0 && noise_exponent >= 0 && n_noise > 0,
                "the weighting is invalid");
        return Published{std::move(lattice),
                         {n_max_classify, noise_exponent, n_noise, scaling, usefulness}};
      }))
      .def("estimate",
           [](const Published& self, const Array<Code>& codes, bool with_contributions,
              size_t n_threads) {
             const CodeMatrix matrix = code_matrix(codes, self.lattice->n_features);
             return estimates_of(matrix, self.lattice->n_classes, with_contributions, n_threads,
                                 [&](double* out, double* terms, const Workers& workers) {
                                   estimate_published(*self.lattice, self.weighting, matrix, out,
                                                      terms, workers);
                                 });
           })
      .def("trace", [](const Published& self, const Array<Code>& row) {
        require(static_cast<size_t>(row.size()) == self.lattice->n_features, "expected one row");
        return trace_published(*self.lattice, self.weighting, row.data());
      });
}

}  // namespace awe::bindings
