#include "prediction/average.hpp"

namespace awe {

Additive average(std::shared_ptr<const Lattice> lattice, Support support) {
  const size_t width = n_outputs(lattice->n_classes), first = first_output(lattice->n_classes);
  std::vector<double> values(lattice->n_nodes() * width), means(width);
  const double total = lattice->size_of(0);
  const double share = 1 / (support(total) * std::max<size_t>(1, lattice->first_link[1] / 2));
  for (size_t node = 0; node < lattice->n_nodes(); ++node) {
    if (node && lattice->is_leaf(node)) continue;
    const double size = lattice->size_of(node);
    for (size_t k = 0; k < width; ++k)
      means[k] = size > 0 ? lattice->sums_of(node)[first + k] / size : 0;
    for (uint32_t link = lattice->first_link[node]; link < lattice->first_link[node + 1]; ++link) {
      const uint32_t child = lattice->links[link].child;
      const double child_size = lattice->size_of(child), *sums = lattice->sums_of(child) + first;
      // Rows that were taken out can leave a node empty.
      const double inverse = child_size > 0 ? 1 / child_size : 0;
      const double flow = child_size > 0 ? share * support(child_size) : 0;
      for (size_t k = 0; k < width; ++k) {
        values[child * width + k] =
            values[node * width + k] + flow * (sums[k] * inverse - means[k]);
      }
    }
    if (node == 0) std::copy(means.begin(), means.end(), values.begin());
  }
  return Additive(std::move(lattice), std::move(values));
}

}  // namespace awe
