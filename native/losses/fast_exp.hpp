// exp(x) and log(x) to about float precision, in plain arithmetic so that they vectorize.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace awe {

// Splits x into power * log(2) + r, and takes a Taylor series of the small r.
inline float fast_exp(float x) {
  constexpr float kLargest = 30;  // keeps the result, and sums of them, well within a float's range
  constexpr float kLog2OfE = 1.44269504f, kLogOf2 = 0.693147181f;
  constexpr int32_t kExponentBias = 127, kMantissaBits = 23;
  x = std::min(std::max(x, -kLargest), kLargest);
  // A cast rounds toward 0, so the number is made positive for it.
  const int32_t power = static_cast<int32_t>(x * kLog2OfE + 64.5f) - 64;
  const float r = x - power * kLogOf2;
  const float series =
      1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r / 720)))));
  const int32_t bits = (power + kExponentBias) << kMantissaBits;
  float scale;
  std::memcpy(&scale, &bits, sizeof scale);
  return series * scale;
}

// Splits a positive x into 2^power * m, with m near 1, and takes a series of atanh.
inline float fast_log(float x) {
  constexpr float kLogOf2 = 0.693147181f;
  constexpr int32_t kMantissaBits = 23, kBitsOfRootHalf = 0x3f3504f3;
  int32_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  const int32_t power = (bits - kBitsOfRootHalf) >> kMantissaBits;
  bits -= power * (1 << kMantissaBits);
  float m;
  std::memcpy(&m, &bits, sizeof m);
  const float s = (m - 1) / (m + 1), t = s * s;
  return power * kLogOf2 + s * (2 + t * (2.0f / 3 + t * (2.0f / 5 + t * (2.0f / 7))));
}

}  // namespace awe
