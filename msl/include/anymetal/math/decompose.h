// Exact functions of a float's significand and exponent. All of them handle denormals.
#pragma once

#include "bits.h"

namespace __anymetal {

// The remainder of two positive floats whose quotient is at most 2^23. The rounded quotient is then
// at most one too large, and the fma is exact.
inline float short_remainder(float dividend, float divisor) {
  const float rest = fmaf(-__builtin_truncf(dividend / divisor), divisor, dividend);
  const float corrected = rest < 0.0f ? rest + divisor : rest;
  return dividend < divisor ? dividend : corrected;  // The divisor may be infinite.
}

namespace precise {

inline float fmod(float x, float y) {
  const float radix = 0x1p23f;
  const float divisor = fabsf(y);
  float rest = fabsf(x);
  if (rest > divisor * radix && divisor > 0.0f) {
    // Long division, 23 bits at a time.
    float shifted = divisor;
    while (rest > shifted * radix) shifted *= radix;
    for (; shifted > divisor; shifted /= radix) rest = short_remainder(rest, shifted);
  }
  return copysignf(short_remainder(rest, divisor), x);
}

inline float frexp(float x, int& exponent) {
  const bool denormal = fabsf(x) < 0x1p-126f;
  const unsigned bits = bits_of(x * (denormal ? 0x1p23f : 1.0f));
  const int bias = denormal ? 126 + 23 : 126;
  const float significand = from_bits((bits & 0x807fffffu) | bits_of(0.5f));
  exponent = is_finite_nonzero(x) ? int((bits >> 23) & 0xff) - bias : 0;
  return is_finite_nonzero(x) ? significand : x;
}

// Three factors reach from any float to any other. The most extreme goes last, so that a product
// which underflows earlier ends as zero and no result is rounded twice.
inline float ldexp(float x, int n) {
  const int last = clamp_between(n, -126, 127);
  const int middle = clamp_between(n - last, -126, 127);
  const int first = clamp_between(n - last - middle, -126, 127);
  return x * power_of_two(first) * power_of_two(middle) * power_of_two(last);
}

// INT_MIN for zero and NaN, INT_MAX for infinity.
inline int ilogb(float x) {
  int exponent;
  frexp(x, exponent);
  const int special = fabsf(x) == infinity() ? 0x7fffffff : -0x7fffffff - 1;
  return is_finite_nonzero(x) ? exponent - 1 : special;
}

inline float nextafter(float x, float y) {
  const bool away_from_zero = (x < y) == (x > 0.0f);
  const float neighbor = from_bits(bits_of(x) + (away_from_zero ? 1u : -1u));
  const float next = x == 0.0f ? copysignf(0x1p-149f, y) : neighbor;
  const float equal_or_nan = x == y ? y : quiet_nan();
  return x < y || x > y ? next : equal_or_nan;
}

}  // namespace precise

namespace fast {

using precise::fmod;
using precise::frexp;
using precise::ilogb;
using precise::ldexp;
using precise::nextafter;

}  // namespace fast
}  // namespace __anymetal
