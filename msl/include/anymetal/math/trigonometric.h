// Circular functions and their inverses.
#pragma once

#include "bits.h"

namespace __anymetal {

inline FloatPair pi() { return {3.1415927f, -8.742278e-08f}; }
inline FloatPair pi_over_2() { return {0.5f * pi().high, 0.5f * pi().low}; }
inline float inverse_pi() { return 0.31830987f; }

// An angle of steps * step + radians, where the step is pi / 2 unless stated otherwise. Only the
// low bits of `steps` mean anything.
struct ReducedAngle {
  unsigned steps;
  float radians;
};

// The 64 bits that start `shift` (0 to 63) bits into high:low.
inline unsigned long funnel_shift(unsigned long high, unsigned long low, unsigned shift) {
  return (high << shift) | (low >> 1 >> (63 - shift));
}

// Payne-Hanek reduction for |x| >= 2^20. Only 96 bits of 2 / pi matter: earlier ones contribute
// whole turns, and later ones are too small even for the floats closest to a multiple of pi / 2.
inline ReducedAngle reduce_huge_angle(float x) {
  // 2^251 * 2 / pi, which puts the window for 2^20 at offset 0.
  const unsigned long word0 = 0x0517cc1b727220a9ul, word1 = 0x4fe13abe8fa9a6eeul,
                      word2 = 0x06db14acc9e21c82ul, word3 = 0x0ff28b1d5ef5de2bul;
  const unsigned offset = (bits_of(fabsf(x)) >> 23) - (127 + 20);
  const unsigned long first = offset < 64 ? word0 : word1;
  const unsigned long second = offset < 64 ? word1 : word2;
  const unsigned long third = offset < 64 ? word2 : word3;
  const unsigned long window_high = funnel_shift(first, second, offset & 63);
  const unsigned long window_low = funnel_shift(second, third, offset & 63) >> 32;

  // Quadrants in 2.62 fixed point.
  const unsigned long significand = (bits_of(x) & 0x007fffffu) | 0x00800000u;
  unsigned long quadrants = significand * window_high + (significand * window_low >> 32);
  quadrants = x < 0.0f ? -quadrants : quadrants;

  // The signed fraction is converted in two pieces: AVX2 has no 64-bit conversion.
  const float upper = float(int(quadrants >> 30)) * 0x1p-32f;
  const float lower = float(int(quadrants & 0x3fffffffu)) * 0x1p-62f;
  const float radians =
      fmaf(upper, pi_over_2().high, fmaf(upper, pi_over_2().low, lower * pi_over_2().high));
  const float nan_if_infinite = x - x;
  return {unsigned((quadrants + (1ul << 61)) >> 62), radians + nan_if_infinite};
}

inline ReducedAngle reduce_angle(float x) {
  if (fabsf(x) >= 0x1p20f) return reduce_huge_angle(x);

  // The three parts of pi / 2 all have the same sign, which preserves -0.
  const NearestInteger n = round_product(x, 2.0f * inverse_pi());
  x = fmaf(n.value, -1.5707963f, x);
  x = fmaf(n.value, -7.5497894e-08f, x);
  return {unsigned(n.integer), fmaf(n.value, -5.390303e-15f, x)};
}

// x minus the nearest even integer, exactly.
inline float wrap_half_turns(float x) { return fmaf(__builtin_rintf(0.5f * x), -2.0f, x); }

// Reduces the angle pi * x.
inline ReducedAngle reduce_half_turns(float x) {
  x = wrap_half_turns(x);
  const NearestInteger n = round_product(x, 2.0f);
  x = fmaf(n.value, -0.5f, x);
  return {unsigned(n.integer), fmaf(x, pi().high, x * pi().low)};
}

// These two hold for |r| <= pi / 4 + 0.043. The margin covers the rounding of 2 / pi.
inline float sin_near_zero(float r) {
  return r * horner(r * r, -0.00019481438f, 0.008331911f, -0.16666651f, 1.0f);
}

inline float cos_near_zero(float r) {
  return horner(r * r, -0.0013564418f, 0.041653767f, -0.49999854f, 1.0f);
}

inline float sin_of_reduced(ReducedAngle angle) {
  const float sine = sin_near_zero(angle.radians);
  const float cosine = cos_near_zero(angle.radians);
  return negate_if_odd(angle.steps & 1 ? cosine : sine, angle.steps >> 1);
}

inline float cos_of_reduced(ReducedAngle angle) {
  return sin_of_reduced({angle.steps + 1, angle.radians});
}

// Reduces x by steps of `half_turns` * pi. Accuracy fades beyond 1e6 and is gone beyond 1e7.
inline ReducedAngle reduce_angle_fast(float x, float half_turns) {
  const NearestInteger n = round_product(x, inverse_pi() / half_turns);
  x = fmaf(n.value, -half_turns * pi().high, x);
  return {unsigned(n.integer), fmaf(n.value, -half_turns * pi().low, x)};
}

// Keeps the results in [-1, 1] once the reduction fails. The fast polynomials never exceed 1 here.
inline float limit_fast_radians(float r) { return clamp_between(r, -2.0f, 2.0f); }

// asin(|x|), or for |x| > 1/2, where its series converges slowly, acos(|x|) / 2.
inline float folded_arcsine(float x) {
  const float a = fabsf(x);
  const float z = a > 0.5f ? fmaf(a, -0.5f, 0.5f) : a * a;
  const float root = sqrtf(z);
  const float s = a > 0.5f ? root : a;
  return fmaf(s * z, horner(z, 0.042211797f, 0.024152093f, 0.04547604f, 0.07495252f, 0.16666754f),
              s);
}

// atan(t), or atan(1 / t) if `inverted`, for t in [0, 1].
inline float first_quadrant_arctangent(float t, bool inverted) {
  const float z = t * t;
  const float tail = horner(z, -0.004823059f, 0.024736002f, -0.06020597f, 0.09968682f, -0.14041407f,
                            0.19974229f, -0.33332393f);
  const float angle = fmaf(t * z, tail, t);
  return inverted ? pi_over_2().high - angle : angle;
}

inline float atan_given_inverse(float x, float inverse_magnitude) {
  const bool steep = fabsf(x) > 1.0f;
  return copysignf(first_quadrant_arctangent(steep ? inverse_magnitude : fabsf(x), steep), x);
}

namespace precise {

inline float sin(float x) { return sin_of_reduced(reduce_angle(x)); }
inline float cos(float x) { return cos_of_reduced(reduce_angle(x)); }

inline float tan(float x) {
  const ReducedAngle angle = reduce_angle(x);
  const float sine = sin_near_zero(angle.radians);
  const float cosine = cos_near_zero(angle.radians);
  return (angle.steps & 1 ? -cosine : sine) / (angle.steps & 1 ? sine : cosine);
}

// The zeros of sinpi take the sign of x and those of cospi are positive. That in turn gives the
// zeros and poles of tanpi their signs.
inline float sinpi(float x) {
  const float sine = sin_of_reduced(reduce_half_turns(x));
  return sine == 0.0f ? copysignf(0.0f, x) : sine;
}

inline float cospi(float x) { return cos_of_reduced(reduce_half_turns(x)) + 0.0f; }
inline float tanpi(float x) { return sinpi(x) / cospi(x); }

inline float asin(float x) {
  const float folded = folded_arcsine(x);
  const float unfolded = fmaf(folded, -2.0f, pi_over_2().high);
  return copysignf(fabsf(x) > 0.5f ? unfolded : folded, x);
}

inline float acos(float x) {
  const float folded = copysignf(folded_arcsine(x), x);
  const float near_an_end = fmaf(folded, 2.0f, x < 0.0f ? pi().high : 0.0f);
  return fabsf(x) > 0.5f ? near_an_end : pi_over_2().high - folded;
}

inline float atan(float x) { return atan_given_inverse(x, 1.0f / fabsf(x)); }

inline float atan2(float y, float x) {
  const bool steep = fabsf(y) > fabsf(x);
  const float shorter = fabsf(steep ? x : y);
  const float longer = fabsf(steep ? y : x);
  const float ratio = shorter / longer;
  const float tie = longer == 0.0f ? 0.0f : 1.0f;  // Stands in for 0 / 0 and inf / inf.
  const float angle = first_quadrant_arctangent(shorter == longer ? tie : ratio, steep);
  return copysignf(has_sign_bit(x) ? pi().high - angle : angle, y);
}

}  // namespace precise

// Fast sines and cosines bound the absolute error only. On a CPU that lets one polynomial span half
// a turn.
namespace fast {

inline float sin(float x) {
  if (__am_on_gpu()) return __am_approx_sin(reduce_angle_fast(x, 2.0f).radians);

  const ReducedAngle angle = reduce_angle_fast(x, 1.0f);
  const float r = limit_fast_radians(angle.radians);
  return negate_if_odd(r, angle.steps) *
         horner(r * r, 2.5977886e-06f, -0.000198059f, 0.008333008f, -0.16666657f, 1.0f);
}

inline float cos(float x) {
  if (__am_on_gpu()) return __am_approx_cos(reduce_angle_fast(x, 2.0f).radians);

  const ReducedAngle angle = reduce_angle_fast(x, 1.0f);
  const float r = limit_fast_radians(angle.radians);
  return negate_if_odd(
      horner(r * r, 2.3172697e-05f, -0.0013855022f, 0.041663878f, -0.49999928f, 1.0f), angle.steps);
}

inline float tan(float x) {
  if (__am_on_gpu()) return sin(x) * __am_approx_reciprocal(cos(x));
  return precise::tan(x);
}

inline float sinpi(float x) {
  if (__am_on_gpu()) return __am_approx_sin(pi().high * wrap_half_turns(x));
  return precise::sinpi(x);
}

inline float cospi(float x) {
  if (__am_on_gpu()) return __am_approx_cos(pi().high * wrap_half_turns(x));
  return precise::cospi(x);
}

inline float atan(float x) { return atan_given_inverse(x, fast_reciprocal(fabsf(x))); }

using precise::acos;
using precise::asin;
using precise::atan2;
using precise::tanpi;

}  // namespace fast
}  // namespace __anymetal
