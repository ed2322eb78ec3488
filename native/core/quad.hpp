// Four doubles that are worked on as one: four rows, or a table for four rows to look up at once.
#pragma once

#include <cstdint>

#include "core/vectors.hpp"

namespace awe {

// For each of four rows, a place in a table. AVX2 shuffles a double as two halves, so a place is
// written as the numbers of those.
struct alignas(32) Places {
  uint64_t halves[4];

  static constexpr uint64_t of(uint64_t place) { return place * 0x200000002 + 0x100000000; }
};

struct PlainQuad {
  double values[4];

  PlainQuad operator+(const PlainQuad& other) const {
    return each([&](int i) { return values[i] + other.values[i]; });
  }
  PlainQuad operator*(const PlainQuad& other) const {
    return each([&](int i) { return values[i] * other.values[i]; });
  }
  PlainQuad operator*(double factor) const {
    return each([&](int i) { return values[i] * factor; });
  }
  PlainQuad at(const Places& places) const {
    return each([&](int i) { return values[static_cast<uint32_t>(places.halves[i]) / 2]; });
  }

  template <class Value>
  static PlainQuad each(Value value) {
    return {value(0), value(1), value(2), value(3)};
  }
};

#if defined(AWE_X86_VECTORS) && !defined(__clang__)

// The same in one register. Without AVX2 it is several times slower than the plain one.
struct alignas(32) VectorQuad {
  using Doubles = double __attribute__((vector_size(32)));
  using Halves = uint32_t __attribute__((vector_size(32), may_alias));
  Doubles values;

  VectorQuad() = default;
  VectorQuad(const Doubles& doubles) : values(doubles) {}
  VectorQuad(double a, double b, double c, double d) : values{a, b, c, d} {}
  // As one vector, or GCC copies it in halves, which a load of the whole then waits for.
  VectorQuad(const VectorQuad& other) : values(other.values) {}
  void operator=(const VectorQuad& other) { values = other.values; }

  VectorQuad operator+(const VectorQuad& other) const { return values + other.values; }
  VectorQuad operator*(const VectorQuad& other) const { return values * other.values; }
  VectorQuad operator*(double factor) const { return values * factor; }
  VectorQuad at(const Places& places) const {
    return Doubles(__builtin_shuffle(Halves(values), *reinterpret_cast<const Halves*>(&places)));
  }
};

#else
using VectorQuad = PlainQuad;
#endif

}  // namespace awe
