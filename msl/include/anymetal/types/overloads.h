// Macros that stamp out overloads. Library functions are real overloads, not templates, so that
// mixed arguments convert: `clamp(v, 0, 1)`, `dot(packed, v)`.
#pragma once

#include "vector.h"

#define __MSL_FOR_FLOATS(F, ...) \
  F(float __VA_OPT__(, ) __VA_ARGS__) F(half __VA_OPT__(, ) __VA_ARGS__)
#define __MSL_FOR_INTEGERS(F) F(char) F(uchar) F(short) F(ushort) F(int) F(uint) F(long) F(ulong)
#define __MSL_FOR_WIDTHS(F, T, ...) F(T, 2, __VA_ARGS__) F(T, 3, __VA_ARGS__) F(T, 4, __VA_ARGS__)

#define __MSL_EACH_2(F, ...) F(0, __VA_ARGS__), F(1, __VA_ARGS__)
#define __MSL_EACH_3(F, ...) __MSL_EACH_2(F, __VA_ARGS__), F(2, __VA_ARGS__)
#define __MSL_EACH_4(F, ...) __MSL_EACH_3(F, __VA_ARGS__), F(3, __VA_ARGS__)

#define __MSL_CALL_1(i, name) name(a[i])
#define __MSL_CALL_2(i, name) name(a[i], b[i])
#define __MSL_CALL_3(i, name) name(a[i], b[i], c[i])
#define __MSL_PARAMETERS_1(V) V a
#define __MSL_PARAMETERS_2(V) V a, V b
#define __MSL_PARAMETERS_3(V) V a, V b, V c

#define __MSL_VECTOR_FORM(T, N, Result, name, arity)              \
  constexpr vec<Result, N> name(__MSL_PARAMETERS_##arity(T##N)) { \
    return {__MSL_EACH_##N(__MSL_CALL_##arity, name)};            \
  }

/// Defines `name` on scalars a, b, c of type T as an expression, and on each vector of T.
#define __MSL_COMPONENTWISE_TO(Result, T, name, arity, ...)                          \
  constexpr Result name(__MSL_PARAMETERS_##arity(T)) { return Result(__VA_ARGS__); } \
  __MSL_FOR_WIDTHS(__MSL_VECTOR_FORM, T, Result, name, arity)

#define __MSL_COMPONENTWISE(T, ...) __MSL_COMPONENTWISE_TO(T, T, __VA_ARGS__)
