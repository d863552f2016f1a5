// The bounds of a kernel's accesses, as a function of its launch.
//
// Most offsets depend only on the grid and on values bound inline. The host then works out their
// ranges in a microsecond, and runs code without guards for each memory that they stay inside.
#pragma once

#include <cstdint>
#include <vector>

namespace anymetal {

/// Computes a range of integers from earlier steps.
struct RangeStep {
  enum class Kind : std::uint8_t {
    constant,   ///< From `low` up to but not including `high`; everything if they are equal.
    input,      ///< The value at byte `low` of the launch block.
    binary,     ///< `a` and `b` under LLVM's opcode `code`.
    intrinsic,  ///< `a` and `b` under LLVM's intrinsic `code`.
    cast,       ///< `a` under LLVM's opcode `code`.
    either,     ///< `a` or `b`.
    refined,    ///< `a`, where it compares with `b` as LLVM's predicate `code` says.
    induction,  ///< Starts as `a`, and adds `b` for as long as the sum is within `c`.
  };

  Kind kind = Kind::constant;
  std::uint32_t bits = 0;
  std::uint32_t code = 0;
  std::uint32_t a = 0;
  std::uint32_t b = 0;
  std::uint32_t c = 0;
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const RangeStep&) const = default;
};

/// An access that needs no guard if `bytes` at any `offset` fit in `size`; both name steps.
struct Obligation {
  std::uint32_t object = 0;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t bytes = 0;

  auto operator<=>(const Obligation&) const = default;
};

struct BoundsProgram {
  std::vector<RangeStep> steps;
  std::vector<Obligation> obligations;
};

}  // namespace anymetal
