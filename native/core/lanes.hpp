// Numbers that are worked on as one, as many as an AVX2 register holds.
#pragma once

#include <cstddef>
#include <cstring>

namespace awe {

template <class Number>
struct alignas(32) LanesOf {
  static constexpr size_t kCount = 32 / sizeof(Number);
#ifdef __GNUC__
  typedef Number Values __attribute__((vector_size(32)));
#else
  using Values = Number[kCount];
#endif
  Values values;

  LanesOf() = default;
  // Through an array, or GCC inserts the lanes one by one.
  LanesOf(Number x) {
    Number copies[kCount];
    for (Number& copy : copies) copy = x;
    std::memcpy(&values, copies, sizeof copies);
  }
#ifdef __GNUC__
  // As one vector, or GCC copies it in halves, which a load of the whole then waits for.
  LanesOf(const LanesOf& other) : values(other.values) {}
  LanesOf& operator=(const LanesOf& other) {
    values = other.values;
    return *this;
  }
#endif
  Number operator[](size_t lane) const { return values[lane]; }

// Works on whole vectors where those exist.
#ifdef __GNUC__
#define AWE_LANEWISE(op)                                           \
  friend LanesOf operator op(const LanesOf& a, const LanesOf& b) { \
    LanesOf result;                                                \
    result.values = a.values op b.values;                          \
    return result;                                                 \
  }
#else
#define AWE_LANEWISE(op)                                                                   \
  friend LanesOf operator op(const LanesOf& a, const LanesOf& b) {                         \
    LanesOf result;                                                                        \
    for (size_t lane = 0; lane < kCount; ++lane) result.values[lane] = a[lane] op b[lane]; \
    return result;                                                                         \
  }
#endif
  AWE_LANEWISE(+)
  AWE_LANEWISE(-)
  AWE_LANEWISE(*)
  AWE_LANEWISE(/)
#undef AWE_LANEWISE

  void operator+=(const LanesOf& other) { *this = *this + other; }
  void operator-=(const LanesOf& other) { *this = *this - other; }
};

// A number for each fold of a table model.
using Lanes = LanesOf<float>;
constexpr size_t kLanes = Lanes::kCount;

// Compilers take a comparison of vectors apart if no register is so wide, but vectorize this loop.
template <class Pick>
Lanes picked(const Lanes& a, const Lanes& b, Pick pick) {
  float x[kLanes], y[kLanes];
  std::memcpy(x, &a.values, sizeof x);
  std::memcpy(y, &b.values, sizeof y);
#pragma GCC unroll 1
  for (size_t lane = 0; lane < kLanes; ++lane) x[lane] = pick(x[lane], y[lane]);
  Lanes result;
  std::memcpy(&result.values, x, sizeof x);
  return result;
}
inline Lanes max(const Lanes& a, const Lanes& b) {
  return picked(a, b, [](float x, float y) { return x < y ? y : x; });
}
inline Lanes min(const Lanes& a, const Lanes& b) {
  return picked(a, b, [](float x, float y) { return y < x ? y : x; });
}

inline float sum_of(const Lanes& lanes) {
  float sum = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  return sum;
}

// An array of lanes as plain numbers, for loops that the compiler vectorizes at any width.
template <class Number>
Number* numbers_of(LanesOf<Number>* lanes) {
  return reinterpret_cast<Number*>(lanes);
}
template <class Number>
const Number* numbers_of(const LanesOf<Number>* lanes) {
  return reinterpret_cast<const Number*>(lanes);
}

}  // namespace awe
