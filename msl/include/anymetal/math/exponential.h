// Exponentials, logarithms and powers.
#pragma once

#include "bits.h"

namespace __anymetal {

inline FloatPair log2_of_e() { return {1.442695f, 1.925963e-08f}; }
inline FloatPair log2_of_10() { return {3.321928f, 7.059537e-08f}; }
inline float log_of_2() { return 0.6931472f; }

// 2^(n + r) for |n| <= 252 and |r| <= 1/2. Scaling in two steps lets the result overflow, or round
// once to a denormal. One term fewer would meet the 4 ulp bound, but make pow(3, 2) miss 9.
inline float exp2_of_parts(int n, float r) {
  const float significand = horner(r, 0.00015326463f, 0.0013390806f, 0.009618506f, 0.0555036f,
                                   0.24022648f, 0.6931472f, 1.0f);
  return significand * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

// 2^(x * factor + offset) for an exponent within +-250. The product is rounded only after its
// integer part has cancelled, so the error does not grow with x.
inline float exp2_of_product(float x, FloatPair factor, int offset = 0) {
  const NearestInteger n = round_product(x, factor.high);
  return exp2_of_parts(n.integer + offset, fmaf(x, factor.low, fmaf(x, factor.high, -n.value)));
}

// x = 2^exponent * (1 + fraction), with 1 + fraction in [sqrt(1/2), sqrt(2)).
struct LogArgument {
  float exponent;
  float fraction;
};

inline int exponent_of_nearest_power(float x) {
  return int(bits_of(x) - bits_of(0.70710677f)) >> 23;
}

inline LogArgument split_positive_normal(float x) {
  const int exponent = exponent_of_nearest_power(x);
  return {float(exponent), from_bits(bits_of(x) - (unsigned(exponent) << 23)) - 1.0f};
}

// Where the logarithm is infinite or NaN, so is the exponent. The fraction is always finite, so
// callers get their special values without asking.
inline LogArgument split_log_argument(float x) {
  const bool positive_normal = bits_of(x) - 0x00800000u < 0x7f000000u;
  if (positive_normal) return split_positive_normal(x);

  const LogArgument scaled = split_positive_normal(x * 0x1p23f);
  float exponent = x < 1.0f ? scaled.exponent - 23.0f : x;
  exponent = x == 0.0f ? -infinity() : exponent;
  exponent = x < 0.0f ? quiet_nan() : exponent;
  return {exponent, scaled.fraction};
}

inline float log_of_fraction(float f) {
  const float tail = horner(f, 0.08737681f, -0.14307174f, 0.149165f, -0.16570395f, 0.19962235f,
                            -0.25001773f, 0.33333945f, -0.4999999f);
  return fmaf(f * f, tail, f);
}

// log(1 + u) for u in [0, 2^126), without rounding 1 + u. NaN propagates.
inline float log_one_plus(float u) {
  const int exponent = exponent_of_nearest_power(1.0f + u);
  const float scale = power_of_two(-exponent);
  return fmaf(float(exponent), log_of_2(), log_of_fraction(fmaf(u, scale, scale - 1.0f)));
}

// log2(x) to about 28 bits, since pow magnifies its error by up to 2^7. With s = f / (2 + f),
// log2(1 + f) = 2 log2(e) (s + s^3 / 3 + ...), and only the first term needs the extra precision.
inline FloatPair log2_extended(float x) {
  const LogArgument argument = split_log_argument(x);
  const float f = argument.fraction;
  const float inverse = 1.0f / (2.0f + f);
  const float s = f * inverse;
  const float s_error = fmaf(-s, f, fmaf(-2.0f, s, f)) * inverse;

  const FloatPair slope = {2.0f * log2_of_e().high, 2.0f * log2_of_e().low};
  const float z = s * s;
  const float correction = fmaf(s, horner(z, 0.4310909f, 0.57674944f, 0.9617983f, slope.low),
                                s_error * fmaf(z, slope.high, slope.high));
  const float high = argument.exponent + fmaf(s, slope.high, correction);
  return {high, fmaf(s, slope.high, argument.exponent - high) + correction};
}

// Turns powr(|x|, y) into pow(x, y).
inline float apply_pow_rules(float x, float y, float magnitude) {
  magnitude = y == 0.0f || fabsf(x) == 1.0f ? 1.0f : magnitude;
  if (!has_sign_bit(x)) return magnitude;

  const bool integer = __builtin_truncf(y) == y;
  const bool even = __builtin_truncf(0.5f * y) == 0.5f * y;
  const float fractional_power = is_finite_nonzero(x) ? quiet_nan() : magnitude;
  const float integer_power = even ? magnitude : -magnitude;
  return integer ? integer_power : fractional_power;
}

namespace precise {

inline float exp(float x) { return exp2_of_product(clamp_between(x, -105.0f, 89.0f), log2_of_e()); }

inline float exp2(float x) {
  x = clamp_between(x, -151.0f, 128.0f);
  const NearestInteger n = round_product(x, 1.0f);
  return exp2_of_parts(n.integer, x - n.value);
}

inline float exp10(float x) {
  return exp2_of_product(clamp_between(x, -46.0f, 39.0f), log2_of_10());
}

inline float log(float x) {
  const LogArgument argument = split_log_argument(x);
  return fmaf(argument.exponent, log_of_2(), log_of_fraction(argument.fraction));
}

inline float log2(float x) {
  const LogArgument argument = split_log_argument(x);
  const float slope = horner(argument.fraction, 0.1258435f, -0.2067875f, 0.21548076f, -0.23901485f,
                             0.2879535f, -0.36070058f, 0.48090896f, -0.7213474f, 1.442695f);
  return fmaf(argument.fraction, slope, argument.exponent);
}

inline float log10(float x) {
  // Both parts are positive, so an infinite exponent cannot cancel to NaN.
  const FloatPair log10_of_2 = {0.30102998f, 1.5481332e-08f};
  const float log10_of_e = 0.4342945f;
  const LogArgument argument = split_log_argument(x);
  const float small_terms =
      fmaf(log_of_fraction(argument.fraction), log10_of_e, argument.exponent * log10_of_2.low);
  return fmaf(argument.exponent, log10_of_2.high, small_terms);
}

inline float powr(float x, float y) {
  const FloatPair logarithm = log2_extended(x);
  const float exponent = y * logarithm.high;
  const float in_range = exp2_of_product(y, logarithm);
  const float saturated = exponent < 0.0f ? 0.0f : exponent * infinity();
  return fabsf(exponent) < 160.0f ? in_range : saturated;
}

inline float pow(float x, float y) { return apply_pow_rules(x, y, powr(fabsf(x), y)); }

}  // namespace precise

namespace fast {

inline float exp2(float x) {
  if (__am_on_gpu()) return __am_approx_exp2(x);

  // The two ends of the range have the exponent fields of zero and infinity.
  x = clamp_between(x, -127.0f, 128.0f);
  const float n = __builtin_floorf(x);
  const float scale = from_bits(bits_of(n + (0x1p23f + 127.0f)) << 23);
  return scale *
         horner(x - n, 0.001885465f, 0.008972953f, 0.055836305f, 0.24015267f, 0.6931525f, 1.0f);
}

inline float exp(float x) { return exp2(x * log2_of_e().high); }
inline float exp10(float x) { return exp2(x * log2_of_10().high); }

inline float log2(float x) {
  if (__am_on_gpu()) return __am_approx_log2(x);
  return precise::log2(x);
}

inline float log(float x) { return log2(x) * log_of_2(); }
inline float log10(float x) { return log2(x) * 0.30103f; }

inline float powr(float x, float y) { return exp2(y * log2(x)); }
inline float pow(float x, float y) {
  const float general = apply_pow_rules(x, y, powr(fabsf(x), y));
  return y == 2.0f ? x * x : general;
}

}  // namespace fast
}  // namespace __anymetal
