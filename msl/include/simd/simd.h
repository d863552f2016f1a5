// The names by which headers that are shared with host code know vectors and matrices.
#pragma once

#include <metal_matrix>

#define __MSL_SIMD_VECTOR(T, N, ...)        \
  typedef T##N simd_##T##N, vector_##T##N;  \
  typedef packed_##T##N simd_packed_##T##N; \
  namespace simd {                          \
  using ::T##N;                             \
  }
#define __MSL_SIMD_VECTORS(T) __MSL_FOR_WIDTHS(__MSL_SIMD_VECTOR, T)

#define __MSL_SIMD_MATRIX(T, Rows, Columns)                                                    \
  typedef metal::T##Columns##x##Rows simd_##T##Columns##x##Rows, matrix_##T##Columns##x##Rows; \
  namespace simd {                                                                             \
  using metal::T##Columns##x##Rows;                                                            \
  }

__MSL_FOR_INTEGERS(__MSL_SIMD_VECTORS)
__MSL_FOR_FLOATS(__MSL_SIMD_VECTORS)
#define __MSL_SIMD_MATRICES(T)              \
  __MSL_FOR_WIDTHS(__MSL_SIMD_MATRIX, T, 2) \
  __MSL_FOR_WIDTHS(__MSL_SIMD_MATRIX, T, 3) \
  __MSL_FOR_WIDTHS(__MSL_SIMD_MATRIX, T, 4)
__MSL_FOR_FLOATS(__MSL_SIMD_MATRICES)

#undef __MSL_SIMD_VECTOR
#undef __MSL_SIMD_VECTORS
#undef __MSL_SIMD_MATRIX
#undef __MSL_SIMD_MATRICES
