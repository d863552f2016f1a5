#include "compiler/collectives.h"

#include "anymetal/reflection.h"

namespace anymetal {

using namespace llvm;

namespace {

Value* expand_scan(IRBuilder<>& builder, CallInst& scan) {
  const Combiner combiner = combiner_of(scan);
  Value* lane = create(builder, Op::lane);
  Value* identity = identity_of(combiner, scan.getType());
  const auto shifted_up = [&](Value* value, unsigned distance) {
    Value* steps = builder.getInt32(distance);
    Value* source = builder.CreateAnd(builder.CreateSub(lane, steps), simd_width - 1);
    return builder.CreateSelect(builder.CreateICmpULT(lane, steps), identity,
                                read_lane(builder, value, source));
  };

  Value* total = contribution_to(builder, scan);
  for (unsigned distance = 1; distance < simd_width; distance *= 2) {
    total = combine(builder, combiner, shifted_up(total, distance), total);
  }
  const bool inclusive = cast<ConstantInt>(scan.getArgOperand(2))->isOne();
  return inclusive ? total : shifted_up(total, 1);
}

}  // namespace

Combiner combiner_of(const CallInst& collective) {
  return static_cast<Combiner>(cast<ConstantInt>(collective.getArgOperand(1))->getZExtValue());
}

Constant* identity_of(Combiner combiner, Type* type) {
  const bool is_float = type->isFPOrFPVectorTy();
  switch (combiner) {
    case Combiner::multiply:
      return is_float ? ConstantFP::get(type, 1) : ConstantInt::get(type, 1);
    case Combiner::min:
      return is_float ? ConstantFP::getInfinity(type) : ConstantInt::get(type, INT32_MAX);
    case Combiner::max:
      return is_float ? ConstantFP::getInfinity(type, true)
                      : ConstantInt::getSigned(type, INT32_MIN);
    case Combiner::unsigned_min:
    case Combiner::bit_and:
      return Constant::getAllOnesValue(type);
    default:
      return Constant::getNullValue(type);
  }
}

Value* combine(IRBuilderBase& builder, Combiner combiner, Value* a, Value* b) {
  const bool is_float = a->getType()->isFPOrFPVectorTy();
  switch (combiner) {
    case Combiner::add:
      return is_float ? builder.CreateFAdd(a, b) : builder.CreateAdd(a, b);
    case Combiner::multiply:
      return is_float ? builder.CreateFMul(a, b) : builder.CreateMul(a, b);
    case Combiner::min:
      return builder.CreateBinaryIntrinsic(is_float ? Intrinsic::minnum : Intrinsic::smin, a, b);
    case Combiner::max:
      return builder.CreateBinaryIntrinsic(is_float ? Intrinsic::maxnum : Intrinsic::smax, a, b);
    case Combiner::unsigned_min:
      return builder.CreateBinaryIntrinsic(Intrinsic::umin, a, b);
    case Combiner::unsigned_max:
      return builder.CreateBinaryIntrinsic(Intrinsic::umax, a, b);
    case Combiner::bit_and:
      return builder.CreateAnd(a, b);
    case Combiner::bit_or:
      return builder.CreateOr(a, b);
    case Combiner::bit_xor:
      return builder.CreateXor(a, b);
  }
  llvm_unreachable("every combiner has a case");
}

Value* contribution_to(IRBuilderBase& builder, CallInst& collective) {
  return builder.CreateSelect(collective.getArgOperand(collective.arg_size() - 1),
                              collective.getArgOperand(0),
                              identity_of(combiner_of(collective), collective.getType()));
}

Value* read_lane(IRBuilderBase& builder, Value* value, Value* lane) {
  Value* bits = builder.CreateBitCast(value, builder.getInt32Ty());
  return builder.CreateBitCast(create(builder, Op::shuffle, {bits, lane, builder.getTrue()}),
                               value->getType());
}

void lower_shared_intrinsics(Function& function) {
  lower_calls(function, Op::scan_int, expand_scan);
  lower_calls(function, Op::scan_float, expand_scan);
  lower_calls(function, Op::never, [](auto& builder, auto&) { return builder.getFalse(); });
}

}  // namespace anymetal
