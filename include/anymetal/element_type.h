#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "anymetal/export.h"

namespace anymetal {

/// MSL's scalar types. `opaque` stands for the rest: structs, unions, enums and void.
enum class ElementType : std::uint8_t {
  opaque,
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
};

/// The type's name as NumPy spells it.
ANYMETAL_API std::string_view name_of(ElementType type);
ANYMETAL_API std::size_t size_of(ElementType type);

using Number = std::variant<std::int64_t, std::uint64_t, double>;

/// Writes `size_of(type)` bytes. Floats round to nearest; throws `Error` for a fraction or an
/// out-of-range value where the type is an integer.
ANYMETAL_API void encode(Number value, ElementType type, std::span<std::byte> out);

}  // namespace anymetal
