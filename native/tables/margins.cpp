#include "tables/margins.hpp"

#include "core/vectors.hpp"

namespace awe {

void take_means(const std::vector<double>& weights, size_t width, int n_rounds, double* values,
                std::vector<Margin>& margins) {
  std::vector<uint32_t> occupied;
  for (uint32_t cell = 0; cell < weights.size(); ++cell) {
    if (weights[cell] > 0) occupied.push_back(cell);
  }
  const auto add = [width](double* __restrict to, const double* from, double factor) {
    for (size_t k = 0; k < width; ++k) to[k] += factor * from[k];
  };
  std::vector<double> sizes, means;
  vectorized([&] {
    for (int round = 0; round < n_rounds; ++round) {
      for (Margin& margin : margins) {
        const uint32_t* groups = margin.groups.data();
        sizes.assign(margin.means.size() / width, 0);
        means.assign(margin.means.size(), 0);
        for (uint32_t cell : occupied) sizes[groups[cell]] += weights[cell];
        for (uint32_t cell : occupied) {
          add(&means[groups[cell] * width], values + cell * width,
              weights[cell] / sizes[groups[cell]]);
        }
        for (uint32_t cell : occupied) add(values + cell * width, &means[groups[cell] * width], -1);
        for (size_t i = 0; i < means.size(); ++i) margin.means[i] += means[i];
      }
    }
    // Empty cells have no say in the means, so they give theirs up once.
    for (size_t cell = 0; cell < weights.size(); ++cell) {
      if (weights[cell] > 0) continue;
      for (const Margin& margin : margins) {
        add(values + cell * width, &margin.means[margin.groups[cell] * width], -1);
      }
    }
  });
}

}  // namespace awe
