#include "cpu/lane_loop.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/intrinsics.h"
#include "cpu/vector_ops.h"

namespace anymetal::cpu {

using namespace llvm;

namespace {

constexpr Align temporary_alignment = Align::Constant<64>();

/// In memory a bool takes a byte, and a vector of them would take a bit each.
Type* stored_type(Type* type) {
  return type->isIntegerTy()
             ? IntegerType::get(type->getContext(),
                                PowerOf2Ceil(std::max(8U, type->getIntegerBitWidth())))
             : lane_type(type);
}

/// The last steps from an index to a byte offset, which is twice as wide.
bool is_scaled_index(const Instruction& instruction) {
  using namespace PatternMatch;
  const auto extended = m_ZExtOrSExt(m_Value());
  return match(&instruction, m_CombineOr(extended, m_Mul(extended, m_ConstantInt())));
}

Value* convert(IRBuilderBase& builder, Value* value, Type* type) {
  const bool are_integers = value->getType()->isIntOrIntVectorTy() && type->isIntOrIntVectorTy();
  return are_integers ? builder.CreateZExtOrTrunc(value, type) : builder.CreateBitCast(value, type);
}

}  // namespace

Value* Temporaries::allocate(unsigned elements) {
  IRBuilder<> builder(&function_.getEntryBlock(), function_.getEntryBlock().begin());
  AllocaInst* slot = builder.CreateAlloca(ArrayType::get(builder.getInt128Ty(), elements));
  slot->setAlignment(temporary_alignment);
  return slot;
}

Value* Temporaries::at(unsigned index) {
  while (slots_.size() <= index) slots_.push_back(allocate(simd_width));
  return slots_[index];
}

Value* Temporaries::sink() {
  if (!sink_) sink_ = allocate(1);
  return sink_;
}

LaneLoop::LaneLoop(IRBuilderBase& builder, Lanes& lanes, Temporaries& temporaries, Value* mask)
    : builder_(builder), lanes_(lanes), temporaries_(temporaries) {
  BasicBlock* before = builder.GetInsertBlock();
  auto* body =
      BasicBlock::Create(builder.getContext(), "lane", before->getParent(), before->getNextNode());
  Value* active = lanes.bits(builder, mask);
  entrance_ = builder.CreateBr(body);
  builder.SetInsertPoint(body);
  remaining_ = builder.CreatePHI(builder.getInt32Ty(), 2);
  remaining_->addIncoming(active, before);
  lane_ = builder.CreateBinaryIntrinsic(Intrinsic::cttz, remaining_, builder.getTrue());
}

Value* LaneLoop::lane_of(Value* temporary, Type* type) {
  return builder_.CreateGEP(type, temporary, builder_.CreateZExt(lane_, builder_.getInt64Ty()));
}

Value* LaneLoop::read(Value* value) {
  if (lanes_.is_uniform(value)) return value;
  if (op_of(value) == Op::lane) return lane_;
  if (Value* known = values_.lookup(value)) return known;

  // Computing it again keeps its vector form, which nothing else may need, off the fast path.
  auto& instruction = *cast<Instruction>(value);
  Value* result = nullptr;
  if (lanes_.shape_of(value).is_known() || is_scaled_index(instruction)) {
    result = copy_operation(builder_, instruction, [&](Value* operand) { return read(operand); });
  } else {
    IRBuilder<> before(entrance_);
    Type* stored = stored_type(value->getType());
    Value* temporary = temporaries_.at(temporaries_in_use_++);
    before.CreateAlignedStore(convert(before, lanes_.vector(before, value), wide_type(stored)),
                              temporary, temporary_alignment);
    result = convert(builder_, builder_.CreateLoad(stored, lane_of(temporary, stored)),
                     value->getType());
  }
  return values_[value] = result;
}

void LaneLoop::yield(Value* value) {
  Type* stored = stored_type(value->getType());
  Value* temporary = temporaries_.at(temporaries_in_use_++);
  builder_.CreateStore(convert(builder_, value, stored), lane_of(temporary, stored));
  results_.emplace_back(temporary, value->getType());
}

SmallVector<Value*> LaneLoop::close() {
  BasicBlock* last = builder_.GetInsertBlock();
  auto* after =
      BasicBlock::Create(builder_.getContext(), "", last->getParent(), last->getNextNode());
  Value* rest =
      builder_.CreateAnd(remaining_, builder_.CreateSub(remaining_, builder_.getInt32(1)));
  remaining_->addIncoming(rest, last);
  builder_.CreateCondBr(builder_.CreateIsNotNull(rest), remaining_->getParent(), after);

  builder_.SetInsertPoint(after);
  return map_to_vector(results_, [&](const auto& result) {
    const auto [temporary, type] = result;
    Value* stored =
        builder_.CreateAlignedLoad(wide_type(stored_type(type)), temporary, temporary_alignment);
    return convert(builder_, stored, wide_type(type));
  });
}

}  // namespace anymetal::cpu
