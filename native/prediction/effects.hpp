// The model as a whole: what each bin of each feature contributes, on average.
#pragma once

#include "core/lattice.hpp"

namespace awe {

// For each feature in turn, (codes, width): the mean contribution of the feature to a row that has
// that code, when the other features follow the training counts. `shares` (links) is the part of
// the training rows that each link's `terms` (links, width) apply to.
std::vector<double> effects_by_code(const Lattice& lattice, const std::vector<int>& n_codes,
                                    const double* shares, const double* terms, size_t width);

}  // namespace awe
