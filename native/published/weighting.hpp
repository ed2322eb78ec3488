// The published way to average a row's evidence (Agarwal and Hudson, arXiv 1710.10301).
#pragma once

#include "core/lattice.hpp"
#include "core/workers.hpp"

namespace awe {

enum class Scaling { kReciprocal, kImbalancedReciprocal, kLogit, kNone };
enum class Usefulness { kNone, kSimple, kScaled };

struct PublishedWeighting {
  double n_max_classify;
  double noise_exponent;
  double n_noise;
  Scaling scaling;
  Usefulness usefulness;
};

// Throws std::invalid_argument unless each link is for one code, and nodes are in level order.
void validate_published(const Lattice& lattice);

// Writes the root's estimate (rows, classes), not yet divided by its sum. If `contributions` is
// not null, adds each link's term to it (rows, features, classes).
void estimate_published(const Lattice& lattice, const PublishedWeighting& weighting,
                        CodeMatrix codes, double* estimates, double* contributions,
                        const Workers& workers);

Trace trace_published(const Lattice& lattice, const PublishedWeighting& weighting, const Code* row);

}  // namespace awe
