// What the body of an `anymetal.metal_kernel` can use: the names that kernels written for MLX
// expect to find.
#pragma once

#include <metal_stdlib>

using namespace metal;

typedef half float16_t;
typedef bfloat bfloat16_t;

template <typename T>
struct Limits {
  static constexpr constant T finite_max = numeric_limits<T>::max();
  static constexpr constant T finite_min = numeric_limits<T>::lowest();
  static constexpr constant T max =
      is_floating_point_v<T> ? numeric_limits<T>::infinity() : finite_max;
  static constexpr constant T min = is_floating_point_v<T> ? T(-max) : finite_min;
};

template <typename T, typename U>
T ceildiv(T dividend, U divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// The offset in a strided array of the element with this row-major index.
template <typename Index = int64_t>
Index elem_to_loc(Index element, constant int* shape, constant int64_t* strides, int rank) {
  Index offset = 0;
  while (rank-- > 0) {
    offset += element % shape[rank] * Index(strides[rank]);
    element /= shape[rank];
  }
  return offset;
}

/// Scaling by `x / rounded` undoes the rounding of `1 + x`.
inline float log1p(float x) {
  float rounded = (1.0f + x) - 1.0f;
  return rounded == 0 || isinf(x) ? x : precise::log(1.0f + x) * (x / rounded);
}

// Templates, so that only a bfloat first argument chooses them.
#define __MSL_FOR_BFLOAT(name)                                         \
  template <typename T, typename... Rest>                              \
    requires(__is_same(T, bfloat) && !(__is_same(Rest, float) || ...)) \
  bfloat name(T first, Rest... rest) {                                 \
    return bfloat(name(float(first), float(rest)...));                 \
  }

// clang-format off
#define __MSL_BFLOAT_MATH                                                                         \
  __MSL_FOR_BFLOAT(abs) __MSL_FOR_BFLOAT(acos) __MSL_FOR_BFLOAT(acosh) __MSL_FOR_BFLOAT(asin)     \
  __MSL_FOR_BFLOAT(asinh) __MSL_FOR_BFLOAT(atan) __MSL_FOR_BFLOAT(atan2) __MSL_FOR_BFLOAT(atanh)  \
  __MSL_FOR_BFLOAT(ceil) __MSL_FOR_BFLOAT(cos) __MSL_FOR_BFLOAT(cosh) __MSL_FOR_BFLOAT(exp)       \
  __MSL_FOR_BFLOAT(exp10) __MSL_FOR_BFLOAT(exp2) __MSL_FOR_BFLOAT(fabs) __MSL_FOR_BFLOAT(floor)   \
  __MSL_FOR_BFLOAT(fma) __MSL_FOR_BFLOAT(fmax) __MSL_FOR_BFLOAT(fmin) __MSL_FOR_BFLOAT(fmod)      \
  __MSL_FOR_BFLOAT(log) __MSL_FOR_BFLOAT(log10) __MSL_FOR_BFLOAT(log2) __MSL_FOR_BFLOAT(max)      \
  __MSL_FOR_BFLOAT(min) __MSL_FOR_BFLOAT(pow) __MSL_FOR_BFLOAT(powr) __MSL_FOR_BFLOAT(rint)       \
  __MSL_FOR_BFLOAT(round) __MSL_FOR_BFLOAT(rsqrt) __MSL_FOR_BFLOAT(sin) __MSL_FOR_BFLOAT(sinh)    \
  __MSL_FOR_BFLOAT(sqrt) __MSL_FOR_BFLOAT(tan) __MSL_FOR_BFLOAT(tanh) __MSL_FOR_BFLOAT(trunc)
// clang-format on

namespace metal {
__MSL_BFLOAT_MATH
namespace fast {
__MSL_BFLOAT_MATH
}
namespace precise {
__MSL_BFLOAT_MATH
}

__MSL_FOR_BFLOAT(simd_max)
__MSL_FOR_BFLOAT(simd_min)
__MSL_FOR_BFLOAT(simd_sum)
}  // namespace metal

__MSL_FOR_BFLOAT(log1p)

#undef __MSL_BFLOAT_MATH
#undef __MSL_FOR_BFLOAT
