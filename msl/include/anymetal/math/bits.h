// Building blocks shared by the float math functions.
//
// On a CPU these functions run on a whole SIMD group at once, so they choose with selects and keep
// `if` for rare inputs, which cost nothing while no lane has one.
#pragma once

namespace __anymetal {

inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float fabsf(float x) { return __builtin_fabsf(x); }
inline float sqrtf(float x) { return __builtin_sqrtf(x); }
inline float copysignf(float x, float sign) { return __builtin_copysignf(x, sign); }
inline float infinity() { return __builtin_inff(); }
inline float quiet_nan() { return __builtin_nanf(""); }

inline unsigned bits_of(float x) { return __builtin_bit_cast(unsigned, x); }
inline float from_bits(unsigned bits) { return __builtin_bit_cast(float, bits); }

inline bool has_sign_bit(float x) { return int(bits_of(x)) < 0; }
inline bool is_finite_nonzero(float x) { return bits_of(fabsf(x)) - 1u < 0x7f7fffffu; }

// Negates x if bit 0 of `parity` is set.
inline float negate_if_odd(float x, unsigned parity) {
  return from_bits(bits_of(x) ^ (parity << 31));
}

// 2^n for n in [-126, 127].
inline float power_of_two(int n) { return from_bits(unsigned(n + 127) << 23); }

// Lets a NaN through. Each line is one x86 min or max.
template <typename T>
inline T clamp_between(T x, T low, T high) {
  x = low > x ? low : x;
  return high < x ? high : x;
}

// Evaluates a polynomial whose coefficients are listed from the highest power down.
template <typename... Floats>
inline float horner(float x, float highest, Floats... lower) {
  float sum = highest;
  ((sum = fmaf(sum, x, lower)), ...);
  return sum;
}

struct NearestInteger {
  float value;
  int integer;
};

// Rounds a * b, which must be below 2^22 in magnitude. Adding 1.5 * 2^23 pushes the fraction out of
// the significand and leaves the integer in its low bits, so no conversion is needed.
inline NearestInteger round_product(float a, float b) {
  const float shifter = 0x1.8p23f;
  const float shifted = fmaf(a, b, shifter);
  return {shifted - shifter, int(bits_of(shifted) - bits_of(shifter))};
}

// The unevaluated sum high + low, which carries about twice the precision of a float.
struct FloatPair {
  float high;
  float low;
};

// Within 1 ulp. Denormals may be flushed.
inline float fast_reciprocal(float x) {
  if (__am_on_gpu()) return __am_approx_reciprocal(x);
  return 1.0f / x;
}

}  // namespace __anymetal
