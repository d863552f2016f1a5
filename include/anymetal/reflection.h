// What a library declares.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "anymetal/element_type.h"

namespace anymetal {

inline constexpr unsigned simd_width = 32;
inline constexpr unsigned max_threads_per_threadgroup = 1024;
/// How many buffer indices there are, and how many threadgroup memory indices.
inline constexpr unsigned max_bindings = 31;

/// The type of a constant, or the type that a parameter points or refers to.
struct DataType {
  /// The scalar inside, looking through vectors, matrices, arrays and atomics.
  ElementType element = ElementType::opaque;
  /// The length of the innermost vector; 1 if there is none.
  std::uint32_t components = 1;
  /// Scalars from one such vector to the next: 4 for float3.
  std::uint32_t stride = 1;
  std::uint64_t size = 0;
  std::uint32_t alignment = 1;
};

struct Parameter {
  enum class Kind : std::uint8_t { buffer, threadgroup_memory, builtin };

  std::string name;
  std::string declared_type;
  Kind kind = Kind::buffer;
  std::uint32_t index = 0;  ///< Of the buffer or the threadgroup memory.
  std::string builtin;      ///< The attribute, such as "thread_position_in_grid".
  DataType type;
  bool is_reference = false;
  bool is_writable = false;
  bool is_optional = false;  ///< A function constant decides whether it exists.
};

/// How errors name a parameter: "argument 1 ('out', device float *)".
ANYMETAL_API std::string describe(const Parameter& parameter);

struct KernelInfo {
  std::string name;
  std::string symbol;
  std::vector<Parameter> parameters;
  std::uint32_t max_threads = max_threads_per_threadgroup;
  /// Whether its result can depend on which threads share a simdgroup.
  bool observes_simdgroups = false;
  /// Whether its result can depend on which threads share a threadgroup.
  bool observes_threadgroups = false;
};

struct FunctionConstantInfo {
  std::string name;
  std::string symbol;
  std::uint32_t index = 0;
  DataType type;
};

}  // namespace anymetal
