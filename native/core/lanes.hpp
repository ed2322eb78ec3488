// Eight floats that are worked on as one: a number for each fold of a table model.
#pragma once

#include <cstddef>
#include <cstring>

namespace awe {

constexpr size_t kLanes = 8;

struct alignas(32) Lanes {
#ifdef __GNUC__
  float __attribute__((vector_size(32))) values;
#else
  float values[kLanes];
#endif

  Lanes() = default;
  // Through an array, or GCC inserts the lanes one by one.
  Lanes(float x) {
    float copies[kLanes];
    for (float& copy : copies) copy = x;
    std::memcpy(&values, copies, sizeof copies);
  }
#ifdef __GNUC__
  // As one vector, or GCC copies it in halves, which a load of the whole then waits for.
  Lanes(const Lanes& other) : values(other.values) {}
  Lanes& operator=(const Lanes& other) {
    values = other.values;
    return *this;
  }
#endif
  float operator[](size_t lane) const { return values[lane]; }
};

// Defines `name(a, b)` by an expression of x and y, which are whole vectors where those exist.
#ifdef __GNUC__
#define AWE_LANEWISE(name, expression)                \
  inline Lanes name(const Lanes& a, const Lanes& b) { \
    const auto x = a.values, y = b.values;            \
    Lanes result;                                     \
    result.values = expression;                       \
    return result;                                    \
  }
#else
#define AWE_LANEWISE(name, expression)                \
  inline Lanes name(const Lanes& a, const Lanes& b) { \
    Lanes result;                                     \
    for (size_t lane = 0; lane < kLanes; ++lane) {    \
      const float x = a[lane], y = b[lane];           \
      result.values[lane] = expression;               \
    }                                                 \
    return result;                                    \
  }
#endif
AWE_LANEWISE(operator+, x + y)
AWE_LANEWISE(operator-, x - y)
AWE_LANEWISE(operator*, (x * y))
AWE_LANEWISE(operator/, x / y)
#undef AWE_LANEWISE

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

inline void operator+=(Lanes& a, const Lanes& b) { a = a + b; }
inline void operator-=(Lanes& a, const Lanes& b) { a = a - b; }

inline float sum_of(const Lanes& lanes) {
  float sum = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  return sum;
}

// An array of lanes as plain floats, for loops that the compiler vectorizes at any width.
inline float* floats_of(Lanes* lanes) { return reinterpret_cast<float*>(lanes); }
inline const float* floats_of(const Lanes* lanes) { return reinterpret_cast<const float*>(lanes); }

}  // namespace awe
