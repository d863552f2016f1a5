// Defines what C++ leaves undefined and MSL does not, before the optimiser can rely on it.
//
//   x << n     =>  x << (n & (bits - 1))
//   x / y      =>  never traps
//
// Also applies the maths mode. Fast maths never assumes away infinities or NaNs, and never
// reassociates: kernels use INFINITY as a mask, and compensated sums must survive.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

void mask_shift_count(BinaryOperator& shift) {
  IRBuilder<> builder(&shift);
  shift.setOperand(
      1, builder.CreateAnd(shift.getOperand(1), shift.getType()->getScalarSizeInBits() - 1));
}

void protect_division(BinaryOperator& division) {
  Value* divisor = division.getOperand(1);
  const auto* known = dyn_cast<ConstantInt>(divisor);
  if (known && !known->isZero() && !known->isMinusOne()) return;

  IRBuilder<> builder(&division);
  Constant* one = ConstantInt::get(division.getType(), 1);
  if (division.getOpcode() == Instruction::UDiv || division.getOpcode() == Instruction::URem) {
    division.setOperand(1, builder.CreateBinaryIntrinsic(Intrinsic::umax, divisor, one));
    return;
  }
  // Dividing by 0 or -1 becomes dividing by 1; the sign moves to the dividend.
  Value* is_awkward = builder.CreateICmpULE(builder.CreateAdd(divisor, one), one);
  division.setOperand(1, builder.CreateSelect(is_awkward, one, divisor));
  if (division.getOpcode() == Instruction::SDiv) {
    Value* dividend = division.getOperand(0);
    division.setOperand(0, builder.CreateSelect(is_awkward, builder.CreateNeg(dividend), dividend));
  }
}

/// The maths library chooses its own roundings.
bool is_maths_routine(const Function& function) {
  return function.getName().contains("10__anymetal");
}

}  // namespace

Value* harmless_divisor(IRBuilderBase& builder, unsigned opcode, Value* divisor) {
  Constant* one = ConstantInt::get(divisor->getType(), 1);
  Value* traps = opcode == Instruction::SDiv || opcode == Instruction::SRem
                     ? builder.CreateICmpULE(builder.CreateAdd(divisor, one), one)
                     : builder.CreateIsNull(divisor);
  return builder.CreateSelect(traps, one, divisor);
}

void apply_metal_semantics(Kernel& kernel, Function& function) {
  if (op_of(&function) != Op::none) set_intrinsic_attributes(function);
  if (function.isDeclaration()) return;
  function.removeFnAttr(Attribute::NoInline);
  function.removeFnAttr(Attribute::OptimizeNone);
  // Or a pointer that may be null would be taken for its other value, and written through.
  function.addFnAttr(Attribute::NullPointerIsValid);

  const bool fast_math = kernel.request.library.fast_math;
  lower_calls(function, Op::on_gpu,
              [&](auto& builder, auto&) { return builder.getInt1(kernel.traits.is_gpu); });
  lower_calls(function, Op::fast_math,
              [&](auto& builder, auto&) { return builder.getInt1(fast_math); });

  FastMathFlags flags;
  if (fast_math && !is_maths_routine(function)) {
    flags.setAllowContract();
    flags.setApproxFunc();
    // A CPU divides fast enough to do it exactly.
    flags.setAllowReciprocal(kernel.traits.is_gpu);
  }

  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    // Clang folds `1 / 0` and its kin to poison.
    for (Use& operand : instruction.operands()) {
      if (isa<PoisonValue>(operand)) operand = Constant::getNullValue(operand->getType());
    }
    if (auto* call = dyn_cast<CallInst>(&instruction)) call->removeFnAttr(Attribute::Convergent);
    if (isa<FPMathOperator>(instruction)) instruction.copyFastMathFlags(flags);

    if (instruction.isShift()) {
      mask_shift_count(cast<BinaryOperator>(instruction));
    } else if (instruction.isIntDivRem()) {
      protect_division(cast<BinaryOperator>(instruction));
    }
  }
}

}  // namespace anymetal
