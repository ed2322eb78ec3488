#include "prediction/effects.hpp"

#include <algorithm>

namespace awe {

std::vector<double> effects_by_code(const Lattice& lattice, const std::vector<int>& n_codes,
                                    const double* shares, const double* terms, size_t width) {
  std::vector<size_t> starts{0};
  for (int n : n_codes) starts.push_back(starts.back() + n);
  std::vector<double> effects(starts.back() * width);
  std::vector<uint32_t> parents(lattice.n_nodes()), links_to(lattice.n_nodes());
  std::vector<const Link*> conditions;
  for (size_t node = 0; node < lattice.n_nodes(); ++node) {
    for (uint32_t index = lattice.first_link[node]; index < lattice.first_link[node + 1]; ++index) {
      const Link& link = lattice.links[index];
      parents[link.child] = node;
      links_to[link.child] = index;
      // Fixing the feature's code makes every condition on it certain, or impossible.
      double share = shares[index];
      conditions.clear();
      for (uint32_t above = link.child; above != 0 && share > 0; above = parents[above]) {
        const Link& condition = lattice.links[links_to[above]];
        if (condition.feature != link.feature) continue;
        conditions.push_back(&condition);
        share *= lattice.size_of(parents[above]) / lattice.size_of(above);
      }
      if (!(share > 0)) continue;
      // A threshold leaves one run of codes, which needs no test for each.
      int64_t begin = 0, end = n_codes[link.feature];
      const auto narrows = [&](const Link* condition) {
        if (condition->set >= kMaxCodes) return false;
        const int64_t cut = kMaxCodes - condition->set;
        condition->negated ? begin = std::max(begin, cut) : end = std::min(end, cut);
        return true;
      };
      conditions.erase(std::remove_if(conditions.begin(), conditions.end(), narrows),
                       conditions.end());
      for (int64_t code = begin; code < end; ++code) {
        const auto met = [&](const Link* condition) { return lattice.meets(*condition, code); };
        if (!std::all_of(conditions.begin(), conditions.end(), met)) continue;
        double* effect = &effects[(starts[link.feature] + code) * width];
        for (size_t k = 0; k < width; ++k) effect[k] += share * terms[index * width + k];
      }
    }
  }
  return effects;
}

}  // namespace awe
