// Seeded hashing and random numbers that are the same on every platform.
#pragma once

#include <cstdint>

namespace awe {

// The SplitMix64 finalizer.
inline uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

inline uint64_t mix(uint64_t seed, uint64_t x) {
  return mix(seed + 0x9e3779b97f4a7c15ULL * (x + 1));
}

// Maps a hash to [0, bound) without a division.
inline uint32_t scale_hash(uint64_t hash, uint64_t bound) {
  return static_cast<uint32_t>(((hash >> 32) * bound) >> 32);
}

class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}
  uint64_t next() { return mix(seed_, n_drawn_++); }
  uint32_t below(uint64_t bound) { return scale_hash(next(), bound); }

 private:
  uint64_t seed_;
  uint64_t n_drawn_ = 0;
};

}  // namespace awe
