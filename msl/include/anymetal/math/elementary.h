// The scalar functions that take a few instructions.
#pragma once

#include <anymetal/intrinsics.h>

namespace __anymetal {

inline float fabs(float x) { return __builtin_fabsf(x); }
inline float ceil(float x) { return __builtin_ceilf(x); }
inline float floor(float x) { return __builtin_floorf(x); }
inline float rint(float x) { return __builtin_rintf(x); }
inline float trunc(float x) { return __builtin_truncf(x); }
inline float fmax(float x, float y) { return __builtin_fmaxf(x, y); }
inline float fmin(float x, float y) { return __builtin_fminf(x, y); }
inline float fmax3(float x, float y, float z) { return fmax(fmax(x, y), z); }
inline float fmin3(float x, float y, float z) { return fmin(fmin(x, y), z); }
inline float fmedian3(float x, float y, float z) { return fmax(fmin(x, y), fmin(fmax(x, y), z)); }
inline float fdim(float x, float y) { return x <= y ? 0.0f : x - y; }
inline float copysign(float x, float y) { return __builtin_copysignf(x, y); }

// The addend is the float below one half, so that the float below a tie does not round up.
inline float round(float x) { return trunc(x + copysign(0x1.fffffep-2f, x)); }

inline float fract(float x) {
  float fraction = x - floor(x);
  return fraction >= 1.0f ? 0x1.fffffep-1f : fraction;
}

namespace precise {
inline float divide(float x, float y) { return x / y; }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float rsqrt(float x) { return 1.0f / sqrt(x); }
}  // namespace precise

namespace fast {
inline float divide(float x, float y) {
  return __am_on_gpu() ? x * __am_approx_reciprocal(y) : x / y;
}
inline float sqrt(float x) { return __am_on_gpu() ? __am_approx_sqrt(x) : precise::sqrt(x); }
inline float rsqrt(float x) { return __am_on_gpu() ? __am_approx_rsqrt(x) : precise::rsqrt(x); }
}  // namespace fast

}  // namespace __anymetal
