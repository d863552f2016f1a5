#include "cpu/shapes.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/intrinsics.h"

namespace anymetal::cpu {

using namespace llvm;

bool Shape::is_flat() const {
  return all_of(offsets, [](std::int64_t offset) { return offset == 0; });
}

Shape Shape::in_blocks_of(unsigned smaller) const {
  Shape result = *this;
  result.block = smaller;
  for (unsigned lane = 0; lane < simd_width; ++lane) {
    result.offsets[lane] -= offsets[lane & ~(smaller - 1)];
  }
  return result;
}

std::pair<unsigned, unsigned> Shape::extremes(unsigned first) const {
  const auto [low, high] =
      std::minmax_element(offsets.begin() + first, offsets.begin() + first + block);
  return {low - offsets.begin(), high - offsets.begin()};
}

std::uint64_t Shape::span() const {
  std::int64_t widest = 0;
  for (unsigned first = 0; first < simd_width; first += block) {
    const auto [low, high] = extremes(first);
    widest = std::max(widest, offsets[high] - offsets[low]);
  }
  return widest;
}

bool is_pure(const Instruction& instruction) {
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, FreezeInst,
             GetElementPtrInst, ExtractValueInst>(instruction) ||
         (isa<IntrinsicInst>(instruction) && !instruction.mayReadOrWriteMemory());
}

User::op_range value_operands(Instruction& instruction) {
  auto* call = dyn_cast<CallInst>(&instruction);
  return call ? call->args() : instruction.operands();
}

/// Derives the facts of one pure instruction from those of its operands.
class ShapeRules {
 public:
  using Facts = Shapes::Facts;

  ShapeRules(Instruction& instruction, ArrayRef<const Facts*> operands)
      : instruction_(instruction),
        operands_(operands),
        width_(instruction.getType()->isIntegerTy() ? instruction.getType()->getIntegerBitWidth()
                                                    : 0) {}

  Facts derive() {
    Facts facts;
    unsigned widest = simd_width;
    for (const Facts* operand : operands_) widest = std::min(widest, operand->shape.block);
    if (width_ != 0) {
      for (unsigned lane = 0; lane < simd_width; ++lane) facts.bits.push_back(known_bits(lane));
      if (width_ <= 64 &&
          all_of(facts.bits, [](const KnownBits& bits) { return bits.isConstant(); })) {
        facts.shape = from_lanes(
            simd_width, [&](unsigned lane) { return facts.bits[lane].One.getZExtValue(); });
        return facts;
      }
    }

    // A certain shape in small blocks beats a guess in large ones.
    for (unsigned block = widest; block >= Shape::min_block && !facts.shape.is_known();
         block /= 2) {
      facts.shape = proven_shape(block);
    }
    if (!facts.shape.is_known()) facts.shape = guessed_shape();
    facts.shape.is_certain = facts.shape.guess == Shape::Guess::none &&
                             all_of(operands_, [](const Facts* f) { return f->shape.is_certain; });
    return facts;
  }

 private:
  /// Keeps sums and differences of offsets far from overflow.
  static constexpr std::int64_t max_offset = std::int64_t{1} << 40;

  KnownBits known_bits(unsigned lane) const {
    if (any_of(operands_, [](const Facts* f) { return f->bits.empty(); })) return {width_};
    const KnownBits& a = operands_.front()->bits[lane];
    const KnownBits& b = operands_.back()->bits[lane];
    if (all_of(operands_, [&](const Facts* f) { return f->bits[lane].isConstant(); })) {
      return fold(lane);
    }
    switch (instruction_.getOpcode()) {
      case Instruction::Add:
        return KnownBits::add(a, b);
      case Instruction::Sub:
        return KnownBits::sub(a, b);
      case Instruction::Mul:
        return KnownBits::mul(a, b);
      case Instruction::URem:
        return KnownBits::urem(a, b);
      case Instruction::Shl:
        return KnownBits::shl(a, b);
      case Instruction::LShr:
        return KnownBits::lshr(a, b);
      case Instruction::AShr:
        return KnownBits::ashr(a, b);
      case Instruction::And:
        return a & b;
      case Instruction::Or:
        return a | b;
      case Instruction::Xor:
        return a ^ b;
      case Instruction::ZExt:
      case Instruction::Trunc:
        return a.zextOrTrunc(width_);
      case Instruction::SExt:
        return a.sext(width_);
      case Instruction::Freeze:
        return a;
      default:
        return {width_};
    }
  }

  KnownBits fold(unsigned lane) const {
    auto values = map_to_vector(operands_, [&](const Facts* f) -> Constant* {
      return ConstantInt::get(instruction_.getContext(), f->bits[lane].getConstant());
    });
    if (const auto* call = dyn_cast<CallInst>(&instruction_)) {
      values.push_back(call->getCalledFunction());
    }
    const auto* result = dyn_cast_or_null<ConstantInt>(
        ConstantFoldInstOperands(&instruction_, values, instruction_.getDataLayout()));
    return result ? KnownBits::makeConstant(result->getValue()) : KnownBits(width_);
  }

  /// `value_in(lane)` need only be right relative to the lane's block, and modulo the width.
  Shape from_lanes(unsigned block, function_ref<std::uint64_t(unsigned)> value_in) const {
    Shape shape{.block = block};
    for (unsigned lane = 0; lane < simd_width; ++lane) {
      shape.offsets[lane] = SignExtend64(value_in(lane) - value_in(lane & ~(block - 1)), width_);
      if (shape.offsets[lane] > max_offset || shape.offsets[lane] < -max_offset) return {};
    }
    return shape;
  }

  const APInt* constant_operand() const {
    const auto* constant =
        operands_.size() == 2 ? dyn_cast<ConstantInt>(instruction_.getOperand(1)) : nullptr;
    return constant ? &constant->getValue() : nullptr;
  }

  Shape proven_shape(unsigned block) const {
    const auto shapes =
        map_to_vector<3>(operands_, [&](const Facts* f) { return f->shape.in_blocks_of(block); });
    if (all_of(shapes, [](const Shape& shape) { return shape.is_flat(); })) return {.block = block};
    if (width_ < 8 || width_ > 64) return {};

    const auto a = [&](unsigned lane) -> std::uint64_t { return shapes.front().offsets[lane]; };
    const auto b = [&](unsigned lane) -> std::uint64_t { return shapes.back().offsets[lane]; };
    const APInt* constant = constant_operand();
    switch (instruction_.getOpcode()) {
      case Instruction::Add:
        return from_lanes(block, [&](unsigned lane) { return a(lane) + b(lane); });
      case Instruction::Sub:
        return from_lanes(block, [&](unsigned lane) { return a(lane) - b(lane); });
      case Instruction::Mul:
        if (!constant) return {};
        return from_lanes(block, [&](unsigned lane) { return a(lane) * constant->getZExtValue(); });
      case Instruction::Shl:
        if (!constant || constant->uge(width_)) return {};
        return from_lanes(block,
                          [&](unsigned lane) { return a(lane) << constant->getZExtValue(); });
      case Instruction::Trunc:
      case Instruction::Freeze:
        return from_lanes(block, a);
      case Instruction::Select:
        if (!shapes[0].is_flat() || shapes[1].offsets != shapes[2].offsets) return {};
        return from_lanes(block, b);
      case Instruction::Xor:
        if (constant && constant->isAllOnes()) {
          return from_lanes(block, [&](unsigned lane) { return -a(lane); });
        }
        break;
      case Instruction::ZExt:
      case Instruction::SExt:
        if (fits_half_its_range(*operands_[0])) return from_lanes(block, a);
        break;
      default:
        break;
    }
    return shape_from_low_bits(block, shapes);
  }

  static bool is_narrow(const Facts& facts) {
    return facts.shape.span() < std::uint64_t{1} << (facts.bits[0].getBitWidth() - 1);
  }

  static bool fits_half_its_range(const Facts& facts) {
    return is_narrow(facts) &&
           all_of(facts.bits, [](const KnownBits& b) { return b.isNonNegative(); });
  }

  /// Where lanes differ only in low bits that are known, nothing carries between those and the
  /// rest, so bitwise operations and powers of two act on the low bits alone.
  Shape shape_from_low_bits(unsigned block, ArrayRef<Shape> shapes) const {
    if (any_of(operands_, [](const Facts* f) { return f->bits.empty(); })) return {};
    const unsigned opcode = instruction_.getOpcode();
    const APInt* constant = constant_operand();
    const bool divides = opcode == Instruction::UDiv || opcode == Instruction::URem;
    if ((divides || instruction_.isShift()) && !constant) return {};

    unsigned count = std::min(operands_[0]->bits[0].getBitWidth(), 64U) - 1;
    if (divides) count = std::min(count, constant->countr_zero());
    for (const Facts* operand : operands_) {
      for (const KnownBits& bits : operand->bits) {
        count = std::min(count, (bits.Zero | bits.One).countr_one());
      }
    }
    const auto low = [&](std::size_t operand, unsigned lane) {
      return operands_[operand]->bits[lane].One.getLoBits(count).getZExtValue();
    };
    for (const auto [operand, shape] : enumerate(shapes)) {
      for (unsigned lane = 0; lane < simd_width; ++lane) {
        const std::int64_t difference = low(operand, lane) - low(operand, lane & ~(block - 1));
        if (difference != shape.offsets[lane]) return {};
      }
    }

    switch (opcode) {
      case Instruction::And:
        return from_lanes(block, [&](unsigned lane) { return low(0, lane) & low(1, lane); });
      case Instruction::Or:
        return from_lanes(block, [&](unsigned lane) { return low(0, lane) | low(1, lane); });
      case Instruction::Xor:
        return from_lanes(block, [&](unsigned lane) { return low(0, lane) ^ low(1, lane); });
      case Instruction::LShr:
      case Instruction::AShr:
        return from_lanes(
            block, [&](unsigned lane) { return low(0, lane) >> constant->getLimitedValue(63); });
      case Instruction::ZExt:
      case Instruction::SExt:
      case Instruction::URem:
        return from_lanes(block, [&](unsigned lane) { return low(0, lane); });
      case Instruction::UDiv:
        return {.block = block};
      default:
        return {};
    }
  }

  /// For functions of one varying operand that are linear between a few breaks.
  Shape guessed_shape() const {
    if (width_ < 8 || width_ > 64 || operands_.size() > 2) return {};
    const bool is_min_or_max = isa<MinMaxIntrinsic>(instruction_);
    const auto is_uniform = [](const Facts* f) {
      return f->shape.block == simd_width && f->shape.is_flat();
    };
    const bool swapped = is_min_or_max && is_uniform(operands_[0]);
    const Facts& operand = *operands_[swapped ? 1 : 0];
    if (operand.bits.empty() || operand.bits[0].getBitWidth() > 64 || !is_narrow(operand)) {
      return {};
    }
    if (operands_.size() == 2 && !swapped && !is_uniform(operands_[1])) return {};

    const auto scaled_down = [&](std::int64_t divisor, Shape::Guess guess) {
      Shape shape = from_lanes(operand.shape.block, [&](unsigned lane) {
        return operand.shape.offsets[lane] / divisor;
      });
      shape.guess = guess;
      return shape;
    };
    const auto divides_offsets = [&](std::int64_t divisor) {
      return all_of(operand.shape.offsets,
                    [&](std::int64_t offset) { return offset % divisor == 0; });
    };
    // A guess is worth making if breaks are rare, or might be, as with a divisor set at run time.
    const auto is_rare = [&](std::uint64_t period) { return period > 2 * operand.shape.span(); };
    const Shape same = scaled_down(1, Shape::Guess::linear);
    const Shape flat{.block = operand.shape.block, .guess = Shape::Guess::linear};

    const APInt* constant = constant_operand();
    const auto value =
        static_cast<std::int64_t>(constant ? constant->getLimitedValue(max_offset) : 0);
    unsigned low_zeros = 0;
    unsigned ones = 0;
    switch (instruction_.getOpcode()) {
      case Instruction::ZExt:
      case Instruction::SExt:
        return scaled_down(1, Shape::Guess::no_wrap);
      case Instruction::LShr:
      case Instruction::AShr:
        if (!constant || value > 40) return {};
        if (divides_offsets(1L << value)) return scaled_down(1L << value, Shape::Guess::no_wrap);
        return is_rare(1UL << value) ? flat : Shape();
      case Instruction::UDiv:
      case Instruction::SDiv:
        return !constant || is_rare(value) ? flat : Shape();
      case Instruction::URem:
      case Instruction::SRem:
        return !constant || is_rare(value) ? same : Shape();
      case Instruction::And:
        if (!constant || !constant->isShiftedMask(low_zeros, ones) || low_zeros > 40) return {};
        return divides_offsets(1L << low_zeros) && is_rare(constant->getZExtValue()) ? same
                                                                                     : Shape();
      default:
        return is_min_or_max ? same : Shape();
    }
  }

  Instruction& instruction_;
  ArrayRef<const Facts*> operands_;
  unsigned width_;
};

const Shapes::Facts& Shapes::facts_of(Value* value) {
  if (const auto known = facts_.find(value); known != facts_.end()) return *known->second;

  Facts facts;
  auto* instruction = dyn_cast<Instruction>(value);
  if (uniformity_.is_uniform(value)) {
    facts.shape.block = simd_width;
    if (const auto* constant = dyn_cast<ConstantInt>(value)) {
      facts.bits.assign(simd_width, KnownBits::makeConstant(constant->getValue()));
    } else if (value->getType()->isIntegerTy()) {
      facts.bits.assign(simd_width, instruction
                                        ? computeKnownBits(value, instruction->getDataLayout())
                                        : KnownBits(value->getType()->getIntegerBitWidth()));
    }
  } else if (op_of(value) == Op::lane) {
    facts.shape.block = simd_width;
    for (unsigned lane = 0; lane < simd_width; ++lane) {
      facts.shape.offsets[lane] = lane;
      facts.bits.push_back(KnownBits::makeConstant(APInt(32, lane)));
    }
  } else if (is_pure(*instruction)) {
    const auto operands =
        map_to_vector(value_operands(*instruction), [&](Value* v) { return &facts_of(v); });
    if (all_of(operands, [](const Facts* operand) { return operand->shape.is_known(); })) {
      facts = ShapeRules(*instruction, operands).derive();
    }
  }
  return *(facts_[value] = std::make_unique<Facts>(std::move(facts)));
}

}  // namespace anymetal::cpu
