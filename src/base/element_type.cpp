#include "anymetal/element_type.h"

#include <llvm/ADT/APFloat.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "anymetal/error.h"
#include "base/text.h"

namespace anymetal {
namespace {

struct Traits {
  std::string_view name;
  std::size_t size;
  std::int64_t lowest = 0;
  std::uint64_t highest = 0;
};

const Traits& traits_of(ElementType type) {
  static constexpr std::array<Traits, 13> table{{
      {"opaque", 1},
      {"bool", 1, 0, 1},
      {"int8", 1, INT8_MIN, INT8_MAX},
      {"uint8", 1, 0, UINT8_MAX},
      {"int16", 2, INT16_MIN, INT16_MAX},
      {"uint16", 2, 0, UINT16_MAX},
      {"int32", 4, INT32_MIN, INT32_MAX},
      {"uint32", 4, 0, UINT32_MAX},
      {"int64", 8, INT64_MIN, INT64_MAX},
      {"uint64", 8, 0, UINT64_MAX},
      {"float16", 2},
      {"bfloat16", 2},
      {"float32", 4},
  }};
  return table.at(static_cast<std::size_t>(type));
}

std::optional<std::uint64_t> integer_bits(std::integral auto value, const Traits& traits) {
  if (std::cmp_less(value, traits.lowest) || std::cmp_greater(value, traits.highest)) return {};
  return static_cast<std::uint64_t>(value);
}

std::optional<std::uint64_t> integer_bits(double value, const Traits& traits) {
  if (value != std::trunc(value) || std::abs(value) >= 0x1p63) return {};
  return integer_bits(static_cast<std::int64_t>(value), traits);
}

std::uint64_t bits_of(Number value, ElementType type) {
  const double real = std::visit([](auto v) { return static_cast<double>(v); }, value);
  if (type == ElementType::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(real));
  if (type == ElementType::float16 || type == ElementType::bfloat16) {
    llvm::APFloat rounded(real);
    bool inexact = false;
    rounded.convert(
        type == ElementType::float16 ? llvm::APFloat::IEEEhalf() : llvm::APFloat::BFloat(),
        llvm::APFloat::rmNearestTiesToEven, &inexact);
    return rounded.bitcastToAPInt().getZExtValue();
  }
  return std::visit(
      [&](auto v) {
        if (const auto bits = integer_bits(v, traits_of(type))) return *bits;
        throw Error(concat(v, " is not a value of type ", name_of(type)));
      },
      value);
}

}  // namespace

std::string_view name_of(ElementType type) { return traits_of(type).name; }

std::size_t size_of(ElementType type) { return traits_of(type).size; }

void encode(Number value, ElementType type, std::span<std::byte> out) {
  static_assert(std::endian::native == std::endian::little);
  if (type == ElementType::opaque) throw Error("a number cannot stand for a struct");
  if (out.size() < size_of(type)) {
    throw Error(concat("no room for a value of type ", name_of(type)));
  }
  const std::uint64_t bits = bits_of(value, type);
  std::memcpy(out.data(), &bits, size_of(type));
}

}  // namespace anymetal
