#include "prediction/value_changes.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/vectors.hpp"

namespace awe {

size_t ValueLines::start_above(size_t node) const {
  if (node == 0) return 0;
  const size_t above = parent[(node - 1) / 2];
  if (above >= node)
    throw std::invalid_argument("a split comes before its parent, or makes a cycle");
  return above * width;
}

std::optional<size_t> find_changes(ValueLines lines, const double* values, size_t most,
                                   uint8_t* flags, double* changes) {
  size_t n_changes = 0;
  for (size_t node = 0; node < lines.n_nodes(); ++node) {
    const double *line = values + node * lines.width, *above = values + lines.start_above(node);
    for (size_t first = 0; first < lines.width; first += 8) {
      unsigned byte = 0;
      // Every value is written, and only a change is kept, so there is no branch to mispredict.
      for (size_t k = first; k < std::min(first + 8, lines.width); ++k) {
        const bool changed = (node == 0) | (std::memcmp(line + k, above + k, sizeof(double)) != 0);
        changes[n_changes] = line[k];
        n_changes += changed;
        byte |= changed << (k - first);
      }
      *flags++ = byte;
    }
    if (n_changes > most) return std::nullopt;
  }
  return n_changes;
}

void apply_changes(ValueLines lines, const uint8_t* flags, const double* changes, size_t n_changes,
                   double* values) {
  const auto require = [](bool holds) {
    if (!holds) throw std::invalid_argument("the changed values do not match their flags");
  };
  size_t n_used = 0;
  for (size_t node = 0; node < lines.n_nodes(); ++node) {
    double* line = values + node * lines.width;
    if (node) std::copy_n(values + lines.start_above(node), lines.width, line);
    for (size_t first = 0; first < lines.width; first += 8) {
      for (unsigned byte = *flags++; byte; byte &= byte - 1) {
        const size_t k = first + lowest_bit(byte);
        require(k < lines.width && n_used < n_changes);
        line[k] = changes[n_used++];
      }
    }
    require(node > 0 || n_used == lines.width);
  }
  require(n_used == n_changes);
}

}  // namespace awe
