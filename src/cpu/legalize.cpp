// Rewrites what would not widen well into what does.
//
// bfloat arithmetic becomes integer and float arithmetic, and saturating conversions become plain
// ones and selects: for both, LLVM would otherwise take the 32 lanes one by one. No-overflow flags
// go, since inactive lanes compute too and may overflow.
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/SimplifyQuery.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cmath>

#include "compiler/intrinsics.h"
#include "cpu/passes.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;

bool is_bfloat(const Value* value) { return value->getType()->isBFloatTy(); }

Value* bfloat_to_float(IRBuilderBase& builder, Value* value) {
  Value* bits =
      builder.CreateZExt(builder.CreateBitCast(value, builder.getInt16Ty()), builder.getInt32Ty());
  return builder.CreateBitCast(builder.CreateShl(bits, 16), builder.getFloatTy());
}

/// Rounds to nearest even; a NaN stays one.
Value* float_to_bfloat(IRBuilderBase& builder, Value* value) {
  Value* bits = builder.CreateBitCast(value, builder.getInt32Ty());
  Value* is_odd = builder.CreateAnd(builder.CreateLShr(bits, 16), 1);
  Value* rounded = builder.CreateAdd(bits, builder.CreateAdd(is_odd, builder.getInt32(0x7fff)));
  bits = builder.CreateSelect(builder.CreateFCmpUNO(value, value), builder.CreateOr(bits, 0x400000),
                              rounded);
  return builder.CreateBitCast(
      builder.CreateTrunc(builder.CreateLShr(bits, 16), builder.getInt16Ty()),
      builder.getBFloatTy());
}

/// Returns null for instructions that only move a bfloat about.
Value* compute_in_float(IRBuilderBase& builder, Instruction& instruction) {
  if (!is_bfloat(&instruction) && none_of(instruction.operand_values(), is_bfloat)) return nullptr;
  const auto promoted = [&](Value* operand) {
    return is_bfloat(operand) ? bfloat_to_float(builder, operand) : operand;
  };
  Type* type = is_bfloat(&instruction) ? builder.getFloatTy() : instruction.getType();

  Value* result = nullptr;
  if (isa<FPExtInst, FPTruncInst>(instruction)) {
    result = builder.CreateFPCast(promoted(instruction.getOperand(0)), type);
  } else if (auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    result = builder.CreateIntrinsic(type, call->getIntrinsicID(),
                                     map_to_vector(call->args(), promoted));
  } else if (isa<BinaryOperator, UnaryOperator, FCmpInst, SIToFPInst, UIToFPInst>(instruction)) {
    Instruction* copy = instruction.clone();
    for (Use& operand : copy->operands()) operand = promoted(operand);
    copy->mutateType(type);
    result = builder.Insert(copy);
  }
  return result && is_bfloat(&instruction) ? float_to_bfloat(builder, result) : result;
}

Value* expand_saturating_conversion(IRBuilderBase& builder, Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  const bool is_signed = call && call->getIntrinsicID() == Intrinsic::fptosi_sat;
  if (!is_signed && (!call || call->getIntrinsicID() != Intrinsic::fptoui_sat)) return nullptr;

  Type* type = instruction.getType();
  const unsigned bits = type->getIntegerBitWidth();
  Value* value = builder.CreateFPExt(call->getArgOperand(0), builder.getFloatTy());
  const double limit = std::ldexp(1.0, static_cast<int>(bits) - int{is_signed});
  Constant* lowest = ConstantFP::get(value->getType(), is_signed ? -limit : 0.0);

  // NaN fails the comparison, which already settles the unsigned case.
  Value* raised = builder.CreateSelect(builder.CreateFCmpOGT(value, lowest), value, lowest);
  Value* result =
      is_signed ? builder.CreateFPToSI(raised, type) : builder.CreateFPToUI(raised, type);
  result = builder.CreateSelect(
      builder.CreateFCmpOGE(value, ConstantFP::get(value->getType(), limit)),
      builder.getInt(is_signed ? APInt::getSignedMaxValue(bits) : APInt::getMaxValue(bits)),
      result);
  if (!is_signed) return result;
  return builder.CreateSelect(builder.CreateFCmpUNO(value, value), ConstantInt::get(type, 0),
                              result);
}

/// The optimiser spells a sum with no carries as `or`, which hides strides.
Value* restore_sum(IRBuilderBase& builder, Instruction& instruction) {
  if (instruction.getOpcode() != Instruction::Or || instruction.getType()->isIntegerTy(1)) {
    return nullptr;
  }
  Value* left = instruction.getOperand(0);
  Value* right = instruction.getOperand(1);
  return haveNoCommonBitsSet(left, right, instruction.getDataLayout())
             ? builder.CreateAdd(left, right)
             : nullptr;
}

}  // namespace

void legalize(Kernel& kernel, PassRunner& passes) {
  Function& entry = *kernel.entry;
  const auto is_vector = [](const Instruction& instruction) {
    return instruction.getType()->isVectorTy();
  };
  if (any_of(instructions(entry), is_vector)) passes.run(entry, "scalarizer<load-store>,dce");

  for (Instruction& instruction : instructions(entry)) instruction.dropPoisonGeneratingFlags();
  rewrite_each(entry, compute_in_float);
  rewrite_each(entry, expand_saturating_conversion);
  rewrite_each(entry, restore_sum);
}

}  // namespace anymetal::cpu
