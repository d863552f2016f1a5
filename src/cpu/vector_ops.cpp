#include "cpu/vector_ops.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "anymetal/reflection.h"
#include "compiler/collectives.h"
#include "cpu/host.h"

#include "compiler/passes.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;

bool is_signed_division(unsigned opcode) {
  return opcode == Instruction::SDiv || opcode == Instruction::SRem;
}

/// There is no vector integer division, but a float whose significand holds the operands gives the
/// exact quotient.
Value* quotient_through_floats(IRBuilderBase& builder, bool is_signed, Value* a, Value* b) {
  Type* real = wide_type(a->getType()->getScalarSizeInBits() > 16 ? builder.getDoubleTy()
                                                                  : builder.getFloatTy());
  const auto to_real = is_signed ? Instruction::SIToFP : Instruction::UIToFP;
  Value* ratio = builder.CreateFDiv(builder.CreateCast(to_real, a, real),
                                    builder.CreateCast(to_real, b, real));
  return builder.CreateCast(is_signed ? Instruction::FPToSI : Instruction::FPToUI, ratio,
                            a->getType());
}

/// Wide operands are nearly always small. The rest take the lanes one by one, so this is a call.
Value* wide_quotient(IRBuilderBase& builder, bool is_signed, Value* a, Value* b) {
  Module& module = *builder.GetInsertBlock()->getModule();
  Type* type = a->getType();
  const std::string name =
      (is_signed ? "sdiv" : "udiv") + std::to_string(type->getScalarSizeInBits());
  Function* function = module.getFunction(name);
  if (!function) {
    function = Function::Create(FunctionType::get(type, {type, type}, false),
                                GlobalValue::InternalLinkage, name, module);
    function->setDoesNotAccessMemory();
    function->setDoesNotThrow();
    function->setWillReturn();
    Value* dividend = function->getArg(0);
    Value* divisor = function->getArg(1);
    IRBuilder<> test(BasicBlock::Create(module.getContext(), "", function));
    IRBuilder<> small(BasicBlock::Create(module.getContext(), "", function));
    IRBuilder<> large(BasicBlock::Create(module.getContext(), "", function));
    Value* high_bits = test.CreateLShr(test.CreateOr(dividend, divisor), 31);
    test.CreateCondBr(test.CreateIsNull(test.CreateOrReduce(high_bits)), small.GetInsertBlock(),
                      large.GetInsertBlock());
    Type* narrow = wide_type(small.getInt32Ty());
    small.CreateRet(
        small.CreateZExt(quotient_through_floats(small, true, small.CreateTrunc(dividend, narrow),
                                                 small.CreateTrunc(divisor, narrow)),
                         type));
    large.CreateRet(
        large.CreateBinOp(is_signed ? Instruction::SDiv : Instruction::UDiv, dividend, divisor));
  }
  return builder.CreateCall(function, {a, b});
}

Value* divide(IRBuilderBase& builder, Instruction::BinaryOps opcode, Value* a, Value* b) {
  b = harmless_divisor(builder, opcode, b);
  const bool is_wide = a->getType()->getScalarSizeInBits() > 32;
  // LLVM multiplies instead, but has no wide high multiplication for vectors.
  const auto* constant = dyn_cast<Constant>(b);
  if (constant && (!is_wide || PatternMatch::match(b, PatternMatch::m_Power2()))) {
    return builder.CreateBinOp(opcode, a, b);
  }

  const bool is_signed = is_signed_division(opcode);
  Value* quotient = is_wide ? wide_quotient(builder, is_signed, a, b)
                            : quotient_through_floats(builder, is_signed, a, b);
  const bool wants_quotient = opcode == Instruction::SDiv || opcode == Instruction::UDiv;
  return wants_quotient ? quotient : builder.CreateSub(a, builder.CreateMul(quotient, b));
}

Value* widen_intrinsic(IRBuilderBase& builder, IntrinsicInst& call, OperandMap vector_of) {
  const Intrinsic::ID id = call.getIntrinsicID();
  if (!isTriviallyVectorizable(id) && !isa<WithOverflowInst>(call)) return nullptr;
  SmallVector<Value*> operands;
  for (const Use& operand : call.args()) {
    const bool stays_scalar =
        isVectorIntrinsicWithScalarOpAtArg(id, operand.getOperandNo(), nullptr);
    operands.push_back(stays_scalar ? operand.get() : vector_of(operand));
  }
  return builder.CreateIntrinsic(wide_type(call.getType()), id, operands, &call);
}

}  // namespace

Type* lane_type(Type* type) {
  return type->isBFloatTy() ? Type::getInt16Ty(type->getContext()) : type;
}

Type* wide_type(Type* type) {
  if (const auto* record = dyn_cast<StructType>(type)) {
    return StructType::get(type->getContext(), map_to_vector(record->elements(), wide_type));
  }
  return FixedVectorType::get(lane_type(type), simd_width);
}

Value* splat(IRBuilderBase& builder, Value* value) {
  if (isa<PoisonValue>(value)) return PoisonValue::get(wide_type(value->getType()));
  return builder.CreateVectorSplat(simd_width,
                                   builder.CreateBitCast(value, lane_type(value->getType())));
}

Value* in_shape(IRBuilderBase& builder, Value* first_lane, const Shape& shape) {
  const auto offsets = map_to_vector(shape.offsets, [&](std::int64_t offset) {
    return ConstantInt::getSigned(first_lane->getType(), offset, /*ImplicitTrunc=*/true);
  });
  return builder.CreateAdd(splat(builder, first_lane), ConstantVector::get(offsets));
}

Value* copy_operation(IRBuilderBase& builder, Instruction& instruction, OperandMap operand_for) {
  Instruction* copy = instruction.clone();
  for (Use& operand : value_operands(*copy)) operand = operand_for(operand);
  if (copy->isIntDivRem()) {
    copy->setOperand(1, harmless_divisor(builder, copy->getOpcode(), copy->getOperand(1)));
  }
  builder.Insert(copy);
  Constant* folded = ConstantFoldInstruction(copy, copy->getDataLayout());
  if (!folded) return copy;
  copy->eraseFromParent();
  return folded;
}

Value* widen_operation(IRBuilderBase& builder, Instruction& instruction,
                       function_ref<bool(Value*)> is_uniform, OperandMap vector_of) {
  if (auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    return widen_intrinsic(builder, *call, vector_of);
  }
  if (auto* part = dyn_cast<ExtractValueInst>(&instruction)) {
    return builder.CreateExtractValue(vector_of(part->getAggregateOperand()), part->getIndices());
  }

  // Selects and addresses can mix scalars with vectors.
  SmallVector<Value*, 3> operands;
  for (const Use& operand : instruction.operands()) {
    const bool may_stay_scalar = isa<GetElementPtrInst>(instruction) ||
                                 (isa<SelectInst>(instruction) && operand.getOperandNo() == 0);
    operands.push_back(may_stay_scalar && is_uniform(operand) ? operand.get() : vector_of(operand));
  }
  if (instruction.isIntDivRem()) {
    return divide(builder, cast<BinaryOperator>(instruction).getOpcode(), operands[0], operands[1]);
  }

  Instruction* copy = instruction.clone();
  for (const auto [use, operand] : zip(copy->operands(), operands)) use = operand;
  copy->mutateType(wide_type(instruction.getType()));
  copy->dropUnknownNonDebugMetadata();
  builder.Insert(copy);
  Constant* folded = ConstantFoldInstruction(copy, copy->getDataLayout());
  return folded ? folded : static_cast<Value*>(copy);
}

Value* concatenate(IRBuilderBase& builder, ArrayRef<Value*> vectors) {
  return vectors.size() == 1 ? vectors[0] : concatenateVectors(builder, vectors);
}

Value* reduce(IRBuilderBase& builder, Combiner combiner, Value* values) {
  for (unsigned half = simd_width / 2; half > 0; half /= 2) {
    values = combine(builder, combiner,
                     builder.CreateShuffleVector(values, createSequentialMask(0, half, 0)),
                     builder.CreateShuffleVector(values, createSequentialMask(half, half, 0)));
  }
  return builder.CreateExtractElement(values, std::uint64_t{0});
}

Value* permute(IRBuilderBase& builder, Value* values, Value* sources) {
  // Each may become an index into the stack, so an inactive lane's must be a value too.
  if (!isa<Constant>(sources)) sources = builder.CreateFreeze(sources);
  sources = builder.CreateAnd(sources, simd_width - 1);
  if (const auto* constant = dyn_cast<Constant>(sources)) {
    SmallVector<int> mask;
    ShuffleVectorInst::getShuffleMask(constant, mask);
    return builder.CreateShuffleVector(values, mask);
  }

  if (host_has("avx512f")) {
    constexpr unsigned half = simd_width / 2;
    const auto part = [&](Value* whole, unsigned first) {
      return builder.CreateShuffleVector(whole, createSequentialMask(first, half, 0));
    };
    const auto permuted = [&](unsigned first) -> Value* {
      return builder.CreateIntrinsic(Intrinsic::x86_avx512_vpermi2var_d_512,
                                     {part(values, 0), part(sources, first), part(values, half)});
    };
    return concatenateVectors(builder, {permuted(0), permuted(half)});
  }

  Value* result = PoisonValue::get(values->getType());
  for (unsigned lane = 0; lane < simd_width; ++lane) {
    Value* value =
        builder.CreateExtractElement(values, builder.CreateExtractElement(sources, lane));
    result = builder.CreateInsertElement(result, value, lane);
  }
  return result;
}

}  // namespace anymetal::cpu
