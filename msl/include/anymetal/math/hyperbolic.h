// Hyperbolic functions and their inverses.
#pragma once

#include "bits.h"
#include "exponential.h"

namespace __anymetal {

// e^|x| / 2, halved in the exponent because sinh and cosh stay finite a little longer than exp.
inline float halved_exp(float x) {
  return exp2_of_product(90.0f < fabsf(x) ? 90.0f : fabsf(x), log2_of_e(), -1);
}

inline float halved_exp_fast(float x) {
  return fast::exp2(fmaf(fabsf(x), log2_of_e().high, -1.0f));
}

// Near zero the two exponentials cancel, so a polynomial replaces their difference.
inline float sinh_given_difference(float x, float difference) {
  const float near_zero = x * horner(x * x, 0.0002037334f, 0.008330271f, 0.16666716f, 1.0f);
  return fabsf(x) < 1.0f ? near_zero : copysignf(difference, x);
}

namespace precise {

inline float sinh(float x) {
  const float h = halved_exp(x);
  return sinh_given_difference(x, h - 0.25f / h);
}

inline float cosh(float x) {
  const float h = halved_exp(x);
  return h + 0.25f / h;
}

inline float tanh(float x) {
  const float a = fabsf(x);
  const float near_zero =
      a * horner(a * a, 0.015195804f, -0.051948253f, 0.13308184f, -0.33332342f, 1.0f);
  const float elsewhere = 1.0f - 1.0f / (halved_exp(2.0f * a) + 0.5f);
  return copysignf(a < 0.625f ? near_zero : elsewhere, x);
}

// For huge x, whose square may overflow, asinh and acosh are both log(2x).
inline float asinh(float x) {
  const float a = fabsf(x);
  if (a > 0x1p60f) return copysignf(log(a) + log_of_2(), x);
  return copysignf(log_one_plus(fmaf(a, a / (1.0f + sqrtf(fmaf(a, a, 1.0f))), a)), x);
}

inline float acosh(float x) {
  if (x > 0x1p60f) return log(x) + log_of_2();
  const float result = log_one_plus((x - 1.0f) + sqrtf(fmaf(x, x, -1.0f)));
  return x < 1.0f ? quiet_nan() : result;
}

inline float atanh(float x) {
  const float a = fabsf(x);
  const float inside = 0.5f * log_one_plus(2.0f * a / (1.0f - a));
  const float outside = a == 1.0f ? infinity() : quiet_nan();
  return copysignf(a < 1.0f ? inside : outside, x);
}

}  // namespace precise

namespace fast {

inline float sinh(float x) {
  const float h = halved_exp_fast(x);
  return sinh_given_difference(x, fmaf(fast_reciprocal(h), -0.25f, h));
}

inline float cosh(float x) {
  const float h = halved_exp_fast(x);
  return fmaf(fast_reciprocal(h), 0.25f, h);
}

inline float tanh(float x) {
  if (__am_on_gpu()) {
    const float t = exp2(x * (2.0f * log2_of_e().high));
    return fmaf(__am_approx_reciprocal(t + 1.0f), -2.0f, 1.0f);
  }

  // The first float at which the quotient below reaches 1.
  const float saturation = 8.088706f;
  x = clamp_between(x, -saturation, saturation);
  const float z = x * x;
  return x * horner(z, 1.4711398e-08f, 2.1555285e-05f, 0.0035520836f, 0.13428354f, 1.0f) /
         horner(z, 8.321278e-07f, 0.00033786634f, 0.026091125f, 0.46761683f, 1.0f);
}

using precise::acosh;
using precise::asinh;
using precise::atanh;

}  // namespace fast
}  // namespace __anymetal
