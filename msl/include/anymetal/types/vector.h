// Vectors are classes, since Clang's own cast by bits and compare to integer masks.
//
// The front end turns `v.x` and `v[i]` into `v.__elements[i]`, which keeps the address space, and
// `v.zyx` into `v.__swizzle3[0x012]`, with one hexadecimal digit for each component, lowest first.
#pragma once

#include "scalar.h"

// A namespace of its own keeps metal's functions out of argument-dependent lookup.
namespace __msl {

template <typename T, int N>
struct vec;
template <typename T, int N>
struct packed_vec;

/// How many components a constructor argument supplies.
template <typename T>
inline constexpr int width = 1;
template <typename T, int N>
inline constexpr int width<vec<T, N>> = N;
template <typename T, int N>
inline constexpr int width<packed_vec<T, N>> = N;

template <typename T, int>
using repeat = T;

#define __MSL_BINARY(op, condition)                     \
  friend constexpr V operator op(V a, V b)              \
    requires(condition)                                 \
  {                                                     \
    return V(T(a.__elements[I] op b.__elements[I])...); \
  }                                                     \
  __MSL_COMPOUND(op)

#define __MSL_SHIFT(op)                                                        \
  friend constexpr V operator op(V a, V b)                                     \
    requires(__is_integral(T))                                                 \
  {                                                                            \
    return V(T(a.__elements[I] op(b.__elements[I] & (8 * sizeof(T) - 1)))...); \
  }                                                                            \
  __MSL_COMPOUND(op)

#define __MSL_COMPOUND(op)                                      \
  template <typename Self>                                      \
  constexpr Self& operator op## = (this Self & self, V other) { \
    self = V(self) op other;                                    \
    return self;                                                \
  }

#define __MSL_PREDICATE(op)                                       \
  friend constexpr vec<bool, N> operator op(V a, V b) {           \
    return vec<bool, N>((a.__elements[I] op b.__elements[I])...); \
  }

#define __MSL_STEP(op, assignment)                \
  template <typename Self>                        \
  constexpr Self& operator op(this Self& self) {  \
    return self assignment T(1);                  \
  }                                               \
  template <typename Self>                        \
  constexpr V operator op(this Self& self, int) { \
    V before = self;                              \
    self assignment T(1);                         \
    return before;                                \
  }

#define __MSL_SWIZZLE(count, ...)                                                        \
  __declspec(property(get = __get##count, put = __put##count)) int __swizzle##count[];   \
  __declspec(property(get = __get##count)) int __repeating_swizzle##count[];             \
  template <typename Self>                                                               \
  constexpr vec<T, count> __get##count(this const Self& self, int code) {                \
    return __gather<__VA_ARGS__>(self, code);                                            \
  }                                                                                      \
  template <typename Self>                                                               \
  constexpr vec<T, count> __put##count(this Self& self, int code, vec<T, count> value) { \
    __scatter<__VA_ARGS__>(self, code, value);                                           \
    return value;                                                                        \
  }

/// All that `vec` and `packed_vec` share. Operators are plain functions, not templates, so that
/// scalars and packed vectors convert.
template <typename T, int... I>
struct components {
  static constexpr int N = sizeof...(I);
  using V = vec<T, N>;

  T __elements[N];

  components() = default;
  constexpr components(T value) : __elements{((void)I, value)...} {}
  constexpr components(repeat<T, I>... values) : __elements{values...} {}

  // In braces, the last components may be left out; the front end refuses that in parentheses.
  template <typename... Pieces>
    requires(sizeof...(Pieces) > 1 && sizeof...(Pieces) < N && (width<Pieces> + ...) <= N)
  constexpr components(Pieces... pieces) : __elements{} {
    int next = 0;
    ((__place(next, pieces), next += width<Pieces>), ...);
  }

  template <typename U>
  constexpr explicit(!__is_same(T, U)) components(vec<U, N> other)
      : __elements{T(other.__elements[I])...} {}
  template <typename U>
  constexpr explicit(!__is_same(T, U)) components(packed_vec<U, N> other)
      : __elements{T(other.__elements[I])...} {}

  __MSL_BINARY(+, true)
  __MSL_BINARY(-, true)
  __MSL_BINARY(*, true)
  __MSL_BINARY(/, true)
  __MSL_BINARY(%, __is_integral(T))
  __MSL_BINARY(&, __is_integral(T))
  __MSL_BINARY(|, __is_integral(T))
  __MSL_BINARY(^, __is_integral(T))
  __MSL_SHIFT(<<)
  __MSL_SHIFT(>>)
  __MSL_PREDICATE(==)
  __MSL_PREDICATE(!=)
  __MSL_PREDICATE(<)
  __MSL_PREDICATE(<=)
  __MSL_PREDICATE(>)
  __MSL_PREDICATE(>=)
  __MSL_PREDICATE(&&)
  __MSL_PREDICATE(||)
  __MSL_STEP(++, +=)
  __MSL_STEP(--, -=)

  friend constexpr V operator+(V a) { return a; }
  friend constexpr V operator-(V a) { return V(T(-a.__elements[I])...); }
  friend constexpr vec<bool, N> operator!(V a) { return vec<bool, N>(!a.__elements[I]...); }
  friend constexpr V operator~(V a)
    requires(__is_integral(T))
  {
    return a ^ V(T(-1));
  }

  __MSL_SWIZZLE(2, 0, 1)
  __MSL_SWIZZLE(3, 0, 1, 2)
  __MSL_SWIZZLE(4, 0, 1, 2, 3)

 protected:
  constexpr void __copy_from(const volatile components& other) volatile {
    ((__elements[I] = other.__elements[I]), ...);
  }

 private:
  template <int... J, typename Self>
  static constexpr vec<T, sizeof...(J)> __gather(const Self& self, int code) {
    return vec<T, sizeof...(J)>(self.__elements[(code >> 4 * J) & 3]...);
  }
  template <int... J, typename Self>
  static constexpr void __scatter(Self& self, int code, vec<T, sizeof...(J)> value) {
    ((self.__elements[(code >> 4 * J) & 3] = value.__elements[J]), ...);
  }

  template <typename Scalar>
    requires(width<Scalar> == 1)
  constexpr void __place(int first, Scalar piece) {
    __elements[first] = T(piece);
  }
  template <typename U, int... J>
  constexpr void __place(int first, components<U, J...> piece) {
    ((__elements[first + J] = T(piece.__elements[J])), ...);
  }
};

#undef __MSL_BINARY
#undef __MSL_SHIFT
#undef __MSL_COMPOUND
#undef __MSL_PREDICATE
#undef __MSL_STEP
#undef __MSL_SWIZZLE

template <typename T>
struct with_element {
  template <typename, int... I>
  using type = components<T, I...>;
};
template <typename T, int N>
using components_of = __make_integer_seq<with_element<T>::template type, int, N>;

// The members for volatile vectors are templates, so that the copy operations stay trivial.
#define __MSL_VECTOR_MEMBERS(name)          \
  using components_of<T, N>::components_of; \
  name() = default;                         \
  template <typename = void>                \
  name(const volatile name& other) {        \
    this->__copy_from(other);               \
  }                                         \
  template <typename = void>                \
  void operator=(name other) volatile {     \
    this->__copy_from(other);               \
  }

// `packed` changes nothing here, but lets a packed struct pack them.
template <typename T, int N>
struct alignas(sizeof(T) * (N == 3 ? 4 : N)) __attribute__((packed)) vec : components_of<T, N> {
  __MSL_VECTOR_MEMBERS(vec)
};

template <typename T, int N>
struct __attribute__((packed)) packed_vec : components_of<T, N> {
  __MSL_VECTOR_MEMBERS(packed_vec)
};

#undef __MSL_VECTOR_MEMBERS

/// Applies a scalar function to each component of its arguments.
template <typename Function, typename T, int... I, typename... Rest>
constexpr auto map(Function function, components<T, I...> first, Rest... rest) {
  auto at = [&](int i) { return function(first.__elements[i], rest.__elements[i]...); };
  return vec<decltype(at(0)), sizeof...(I)>(at(I)...);
}

}  // namespace __msl

namespace metal {
using __msl::packed_vec;
using __msl::vec;
}  // namespace metal

#define __MSL_NAME_VECTORS(T)                    \
  typedef __msl::vec<T, 2> T##2;                 \
  typedef __msl::vec<T, 3> T##3;                 \
  typedef __msl::vec<T, 4> T##4;                 \
  typedef __msl::packed_vec<T, 2> packed_##T##2; \
  typedef __msl::packed_vec<T, 3> packed_##T##3; \
  typedef __msl::packed_vec<T, 4> packed_##T##4;

__MSL_NAME_VECTORS(bool)
__MSL_NAME_VECTORS(char)
__MSL_NAME_VECTORS(uchar)
__MSL_NAME_VECTORS(short)
__MSL_NAME_VECTORS(ushort)
__MSL_NAME_VECTORS(int)
__MSL_NAME_VECTORS(uint)
__MSL_NAME_VECTORS(long)
__MSL_NAME_VECTORS(ulong)
__MSL_NAME_VECTORS(half)
__MSL_NAME_VECTORS(bfloat)
__MSL_NAME_VECTORS(float)
#undef __MSL_NAME_VECTORS
