#include "cpu/lanes.h"

#include <llvm/IR/IntrinsicInst.h>

#include "compiler/intrinsics.h"
#include "cpu/vector_ops.h"

namespace anymetal::cpu {

using namespace llvm;

namespace {

bool is_signed_operation(const Instruction& instruction) {
  if (const auto* extremum = dyn_cast<MinMaxIntrinsic>(&instruction)) return extremum->isSigned();
  return is_contained({Instruction::SDiv, Instruction::SRem}, instruction.getOpcode()) ||
         instruction.isArithmeticShift() || isa<SExtInst>(instruction);
}

}  // namespace

Value* Lanes::vector(IRBuilderBase& builder, Value* value) {
  if (is_uniform(value)) return splat(builder, value);
  if (Value* known = vectors_.lookup(value)) return known;
  Value* built = build_vector(*cast<Instruction>(value));
  return vectors_[value] = built;
}

Value* Lanes::bits(IRBuilderBase& builder, Value* mask) {
  return builder.CreateBitCast(vector(builder, mask), builder.getInt32Ty());
}

Value* Lanes::build_vector(Instruction& instruction) {
  IRBuilder<> builder(&instruction);
  Type* type = instruction.getType();
  if (auto* phi = dyn_cast<PHINode>(&instruction)) {
    unfinished_phis_.push_back(phi);
    return builder.CreatePHI(wide_type(type), phi->getNumIncomingValues());
  }

  const Shape& shape = shape_of(&instruction);
  if (shape.block == simd_width && shape.is_certain && type->isIntegerTy()) {
    return in_shape(builder, scalar(&instruction, 0), shape);
  }

  Value* result = nullptr;
  if (is_pure(instruction)) {
    result = widen_operation(
        builder, instruction, [&](Value* operand) { return is_uniform(operand); },
        [&](Value* operand) { return vector(builder, operand); });
  }
  if (!result) {
    std::string text;
    raw_string_ostream(text) << instruction;
    kernel_.fail("the CPU has no vector form of '" + StringRef(text).trim() + "'");
  }
  return result;
}

void Lanes::finish() {
  while (!unfinished_phis_.empty()) {
    PHINode* phi = unfinished_phis_.pop_back_val();
    auto* wide = cast<PHINode>(vectors_[phi]);
    for (const auto [value, block] : zip(phi->incoming_values(), phi->blocks())) {
      IRBuilder<> builder(block->getTerminator());
      const int earlier = wide->getBasicBlockIndex(block);
      wide->addIncoming(earlier < 0 ? vector(builder, value) : wide->getIncomingValue(earlier),
                        block);
    }
  }
}

Value* Lanes::scalar(Value* value, unsigned lane) {
  if (is_uniform(value)) return value;
  if (op_of(value) == Op::lane) return ConstantInt::get(value->getType(), lane);
  if (Value* known = scalars_.lookup({value, lane})) return known;

  auto& instruction = *cast<Instruction>(value);
  IRBuilder<> builder(&instruction);
  const Shape& shape = shape_of(value);
  const unsigned first = lane & ~(shape.block - 1);
  Value* result = nullptr;
  if (lane == first) {
    result =
        copy_operation(builder, instruction, [&](Value* operand) { return scalar(operand, lane); });
  } else if (shape.offsets[lane] == 0) {
    result = scalar(value, first);
  } else {
    result = builder.CreateAdd(scalar(value, first),
                               ConstantInt::getSigned(value->getType(), shape.offsets[lane], true));
  }
  return scalars_[{value, lane}] = result;
}

Value* Lanes::shape_holds(Value* value) {
  const Shape& shape = shape_of(value);
  if (shape.is_certain) return ConstantInt::getTrue(value->getContext());
  if (Value* known = conditions_.lookup(value)) return known;

  auto& instruction = *cast<Instruction>(value);
  Value* holds = test_guess(instruction, shape);
  IRBuilder<> builder(&instruction);
  for (Value* operand : value_operands(instruction)) {
    holds = builder.CreateAnd(holds, shape_holds(operand));
  }
  return conditions_[value] = holds;
}

Value* Lanes::test_guess(Instruction& instruction, const Shape& shape) {
  IRBuilder<> builder(&instruction);
  Value* holds = builder.getTrue();
  if (shape.guess == Shape::Guess::none) return holds;

  Value* operand =
      *find_if(value_operands(instruction), [&](Value* v) { return !shape_of(v).is_flat(); });
  const auto result_in = [&](unsigned lane) {
    return copy_operation(builder, instruction, [&](Value* v) { return scalar(v, lane); });
  };
  for (unsigned first = 0; first < simd_width; first += shape.block) {
    const auto [low, high] = shape_of(operand).extremes(first);
    Value* ascends =
        builder.CreateICmp(is_signed_operation(instruction) ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE,
                           scalar(operand, low), scalar(operand, high));
    holds = builder.CreateAnd(ascends, holds);
    if (shape.guess == Shape::Guess::linear) {
      Constant* rise = ConstantInt::getSigned(instruction.getType(),
                                              shape.offsets[high] - shape.offsets[low], true);
      holds = builder.CreateAnd(
          builder.CreateICmpEQ(builder.CreateSub(result_in(high), result_in(low)), rise), holds);
    }
  }
  return holds;
}

}  // namespace anymetal::cpu
