// Compiles a loop once for each instruction set, and picks the widest at run time.
// The build neither fuses nor reorders arithmetic, so every path gives the same bits.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#if defined(__x86_64__) && defined(__GNUC__)
#define AWE_X86_VECTORS 1
#endif

namespace awe {

enum class Vectors { kPortable, kAvx2, kAvx512 };

// AWE_VECTORS=off or AWE_VECTORS=avx2 caps the choice.
inline Vectors best_vectors() {
  static const Vectors best = [] {
#ifdef AWE_X86_VECTORS
    const char* cap = std::getenv("AWE_VECTORS");
    if (cap && std::strcmp(cap, "off") == 0) return Vectors::kPortable;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) {
      return Vectors::kPortable;
    }
    const bool wide = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq");
    return wide && !(cap && std::strcmp(cap, "avx2") == 0) ? Vectors::kAvx512 : Vectors::kAvx2;
#else
    return Vectors::kPortable;
#endif
  }();
  return best;
}

#ifdef AWE_X86_VECTORS
template <class Loop>
__attribute__((target("avx2,bmi,bmi2"), flatten)) void run_with_avx2(Loop& loop) {
  loop();
}

template <class Loop>
__attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,bmi,bmi2"), flatten)) void
run_with_avx512(Loop& loop) {
  loop();
}
#endif

template <class Loop>
void vectorized(Loop&& loop) {
#ifdef AWE_X86_VECTORS
  if (best_vectors() == Vectors::kAvx512) return run_with_avx512(loop);
  if (best_vectors() == Vectors::kAvx2) return run_with_avx2(loop);
#endif
  loop();
}

// False if any is outside the range, or NaN. It has no early exit, so it vectorizes.
inline bool all_within(const double* values, size_t n_values, double least, double most) {
  size_t n_within = 0;
  vectorized([&] {
    size_t count = 0;
    for (size_t i = 0; i < n_values; ++i) count += (values[i] >= least) & (values[i] <= most);
    n_within = count;
  });
  return n_within == n_values;
}

// Adds to two neighbouring floats with one load and one store.
inline void add_pair(float* cell, float first, float second) {
#ifdef __GNUC__
  using Pair = float __attribute__((vector_size(8), aligned(4)));
  *reinterpret_cast<Pair*>(cell) += Pair{first, second};
#else
  cell[0] += first;
  cell[1] += second;
#endif
}

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

inline int lowest_bit(uint64_t word) {
#ifdef __GNUC__
  return __builtin_ctzll(word);
#else
  int bit = 0;
  while (!(word >> bit & 1)) ++bit;
  return bit;
#endif
}

}  // namespace awe
