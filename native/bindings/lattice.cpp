#include "core/lattice.hpp"

#include "bindings/arrays.hpp"
#include "prediction/effects.hpp"

namespace awe::bindings {
namespace {

template <class T>
auto link_field(T Link::* field) {
  return [field](const Lattice& lattice) {
    Array<T> values(lattice.links.size());
    T* out = values.mutable_data();
    for (const Link& link : lattice.links) *out++ = link.*field;
    return values;
  };
}

// For each link, (child, feature, the codes that meet it as the bits of an integer).
py::list describe_links(const Lattice& lattice, const std::vector<uint32_t>& links,
                        const std::vector<uint32_t>& n_codes) {
  require(n_codes.size() == lattice.n_features, "each feature needs its number of codes");
  const py::object from_bytes = py::type::of(py::int_(0)).attr("from_bytes");
  const py::str little("little");
  py::list described;
  for (uint32_t index : links) {
    const Link& link = lattice.links.at(index);
    std::string bits(n_codes[link.feature] / 8 + 1, 0);
    uint32_t code = 0;
    // A set of categories starts on a word, so all but its end is copied a byte at a time.
    const size_t first_word = link.set / 64 - size_t{kSharedWords};
    if (link.set % 64 == 0 && first_word < lattice.sets.size()) {
      const size_t n_bits =
          std::min<size_t>(n_codes[link.feature], (lattice.sets.size() - first_word) * 64);
      for (; code + 8 <= n_bits; code += 8) {
        bits[code / 8] =
            (lattice.sets[first_word + code / 64] >> code % 64) ^ (link.negated ? 255 : 0);
      }
    }
    for (; code < n_codes[link.feature]; ++code) {
      bits[code / 8] |= lattice.meets(link, code) << (code % 8);
    }
    described.append(py::make_tuple(link.child, link.feature, from_bytes(py::bytes(bits), little)));
  }
  return described;
}

}  // namespace

void bind_lattice(py::module_& module) {
  py::class_<Lattice, std::shared_ptr<Lattice>>(module, "Lattice")
      .def("with_sums",
           [](const Lattice& self, const Array<double>& sums) {
             auto lattice =
                 std::make_shared<Lattice>(Lattice{self.n_features, self.n_classes, self.first_link,
                                                   self.links, self.sets, to_vector(sums)});
             lattice->validate();
             return lattice;
           })
      .def_readonly("n_features", &Lattice::n_features)
      .def_readonly("n_classes", &Lattice::n_classes)
      .def_property_readonly("n_nodes", &Lattice::n_nodes)
      .def_property_readonly("first_link",
                             [](const Lattice& self) { return to_array(self.first_link); })
      .def_property_readonly("children", link_field(&Link::child))
      .def_property_readonly("features", link_field(&Link::feature))
      .def_property_readonly("sums",
                             [](const py::object& self) {
                               const auto& lattice = self.cast<const Lattice&>();
                               return view_of(lattice.sums, lattice.n_sums(), self);
                             })
      .def("describe_links", &describe_links)
      .def("effects_by_code", [](const Lattice& self, const std::vector<int>& n_codes,
                                 const Array<double>& shares, const Array<double>& terms) {
        require(n_codes.size() == self.n_features && terms.ndim() == 2 &&
                    static_cast<size_t>(shares.size()) == self.links.size() &&
                    terms.shape(0) == shares.size(),
                "each link needs a share and its terms");
        const size_t width = terms.shape(1);
        return to_array(released(1,
                                 [&](const Workers&) {
                                   return effects_by_code(self, n_codes, shares.data(),
                                                          terms.data(), width);
                                 }),
                        width);
      });

  const auto table = [](std::vector<double> Trace::* field) {
    return [field](const Trace& trace) { return to_array(trace.*field, trace.width); };
  };
  py::class_<Trace>(module, "Trace")
      .def_readonly("parents", &Trace::parents)
      .def_readonly("links", &Trace::links)
      .def_property_readonly("flows", table(&Trace::flows))
      .def_property_readonly("contributions", table(&Trace::contributions))
      .def_property_readonly("estimates", table(&Trace::estimates));
}

}  // namespace awe::bindings
