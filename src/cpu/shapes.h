// How a value differs from lane to lane, where that is known at compile time.
//
// `row * width + column` in a 16-wide threadgroup is two runs of 16 consecutive numbers. So a shape
// cuts the lanes into equal blocks, and gives each lane's offset from the first of its block. The
// first lanes are then computed by scalar code, and an access needs one address for each block.
//
// Some shapes hold only nearly always: `ulong(i)` keeps its offsets unless `i` wraps within a
// block, and `i % n` unless a multiple of `n` falls there. Such a shape is a guess, which accesses
// test together with their bounds.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/Support/KnownBits.h>

#include <array>
#include <memory>

#include "anymetal/reflection.h"
#include "compiler/uniformity.h"

namespace anymetal::cpu {

struct Shape {
  /// Smaller blocks would need more scalar code than a gather costs.
  static constexpr unsigned min_block = 4;

  enum class Guess : std::uint8_t {
    none,
    no_wrap,  ///< Holds if the varying operand does not wrap within a block.
    linear,   ///< The same, and the results in its lowest and highest lanes differ as guessed.
  };

  /// Lanes in a block; 1 where nothing is known.
  unsigned block = 1;
  std::array<std::int64_t, simd_width> offsets{};
  /// About this instruction alone.
  Guess guess = Guess::none;
  /// No guess here or in any operand.
  bool is_certain = true;

  bool is_known() const { return block >= min_block; }
  bool is_flat() const;
  /// The same lanes in smaller blocks.
  Shape in_blocks_of(unsigned smaller) const;
  /// The lanes with the lowest and highest offset in the block that starts at `first`.
  std::pair<unsigned, unsigned> extremes(unsigned first) const;
  /// The greatest distance between two lanes of one block.
  std::uint64_t span() const;
};

/// A value with a known shape is a pure function of the lane index and of uniform values.
class Shapes {
 public:
  explicit Shapes(const Uniformity& uniformity) : uniformity_(uniformity) {}

  const Shape& of(llvm::Value* value) { return facts_of(value).shape; }

 private:
  struct Facts {
    Shape shape;
    /// For integers with a known shape: one entry for each lane.
    std::vector<llvm::KnownBits> bits;
  };
  friend class ShapeRules;

  const Facts& facts_of(llvm::Value* value);

  const Uniformity& uniformity_;
  llvm::DenseMap<llvm::Value*, std::unique_ptr<Facts>> facts_;
};

/// Whether the instruction only computes, so that a copy of it may run for any lane.
bool is_pure(const llvm::Instruction& instruction);

/// An instruction's operands, without the callee of a call.
llvm::User::op_range value_operands(llvm::Instruction& instruction);

}  // namespace anymetal::cpu
