// Maps our intrinsics to PTX's. A simdgroup is a warp, and every collective names all 32 lanes:
// either they are all active, or the kernel is masked and they all come anyway.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/collectives.h"
#include "cuda/passes.h"

namespace anymetal::cuda {
namespace {

using namespace llvm;
using Builder = IRBuilder<>;

Value* all_lanes(Builder& builder) { return builder.getInt32(UINT32_MAX); }

Value* reduce_by_butterfly(Builder& builder, CallInst& reduction) {
  Value* lane = create(builder, Op::lane);
  Value* total = contribution_to(builder, reduction);
  for (unsigned distance = simd_width / 2; distance > 0; distance /= 2) {
    total = combine(builder, combiner_of(reduction), total,
                    read_lane(builder, total, builder.CreateXor(lane, distance)));
  }
  return total;
}

Value* reduce_integers(Builder& builder, CallInst& reduction) {
  static constexpr std::array<Intrinsic::ID, 9> by_combiner{
      Intrinsic::nvvm_redux_sync_add,  Intrinsic::not_intrinsic,
      Intrinsic::nvvm_redux_sync_min,  Intrinsic::nvvm_redux_sync_max,
      Intrinsic::nvvm_redux_sync_umin, Intrinsic::nvvm_redux_sync_umax,
      Intrinsic::nvvm_redux_sync_and,  Intrinsic::nvvm_redux_sync_or,
      Intrinsic::nvvm_redux_sync_xor,
  };
  const Intrinsic::ID instruction =
      by_combiner.at(static_cast<std::size_t>(combiner_of(reduction)));
  if (instruction == Intrinsic::not_intrinsic) return reduce_by_butterfly(builder, reduction);
  return builder.CreateIntrinsic(instruction,
                                 {contribution_to(builder, reduction), all_lanes(builder)});
}

Value* shuffle(Builder& builder, CallInst& call) {
  using namespace PatternMatch;
  Value* source = call.getArgOperand(1);
  Value* lane = nullptr;
  Constant* flipped = nullptr;
  const bool is_butterfly =
      match(source, m_Xor(m_Value(lane), m_Constant(flipped))) && op_of(lane) == Op::lane;
  return builder.CreateIntrinsic(
      is_butterfly ? Intrinsic::nvvm_shfl_sync_bfly_i32 : Intrinsic::nvvm_shfl_sync_idx_i32,
      {all_lanes(builder), builder.CreateFreeze(call.getArgOperand(0)),
       is_butterfly ? flipped : source, builder.getInt32(simd_width - 1)});
}

void lower_collectives(Function& entry) {
  lower_calls(entry, Op::reduce_int, reduce_integers);
  lower_calls(entry, Op::reduce_float, reduce_by_butterfly);
  lower_calls(entry, Op::shuffle, shuffle);
  lower_calls(entry, Op::ballot, [](Builder& builder, CallInst& call) {
    Value* vote = builder.CreateLogicalAnd(call.getArgOperand(1), call.getArgOperand(0));
    return builder.CreateIntrinsic(Intrinsic::nvvm_vote_ballot_sync, {all_lanes(builder), vote});
  });
  lower_calls(entry, Op::any, [](Builder& builder, CallInst& call) {
    return builder.CreateIntrinsic(Intrinsic::nvvm_vote_any_sync,
                                   {all_lanes(builder), call.getArgOperand(0)});
  });
  lower_calls(entry, Op::simdgroup_barrier, [](Builder& builder, CallInst&) {
    return builder.CreateIntrinsic(Intrinsic::nvvm_bar_warp_sync, {all_lanes(builder)});
  });
  lower_calls(entry, Op::threadgroup_barrier, [](Builder& builder, CallInst&) {
    return builder.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all,
                                   {builder.getInt32(0)});
  });
}

void lower_geometry(Kernel& kernel) {
  Function& entry = *kernel.entry;
  const auto thread = [&](Builder& builder) {
    CallInst* index = builder.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_tid_x, {});
    index->addRangeRetAttr(
        {APInt(32, 0),
         APInt(32, std::uint64_t{simd_width} * kernel.request.specialization.simdgroups())});
    return index;
  };
  lower_calls(entry, Op::lane, [&](Builder& builder, CallInst&) {
    return builder.CreateURem(thread(builder), builder.getInt32(simd_width));
  });
  lower_calls(entry, Op::simdgroup, [&](Builder& builder, CallInst&) {
    return builder.CreateUDiv(thread(builder), builder.getInt32(simd_width));
  });
  lower_calls(entry, Op::group, [&](Builder& builder, CallInst& call) {
    static constexpr std::array<Intrinsic::ID, 3> block_index{
        Intrinsic::nvvm_read_ptx_sreg_ctaid_x, Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
        Intrinsic::nvvm_read_ptx_sreg_ctaid_z};
    const std::uint64_t axis = cast<ConstantInt>(call.getArgOperand(0))->getZExtValue();
    Value* index = builder.CreateIntrinsic(block_index.at(axis), {});
    if (kernel.request.specialization.is_compact) return index;
    Value* first = kernel.read_launch(builder, builder.getInt32Ty(),
                                      offsetof(LaunchHeader, first_group) + 4 * axis);
    return builder.CreateAdd(index, first);
  });

  auto* arena =
      new GlobalVariable(kernel.module(), ArrayType::get(Type::getInt8Ty(kernel.context()), 0),
                         false, GlobalValue::ExternalLinkage, nullptr, "arena", nullptr,
                         GlobalValue::NotThreadLocal, shared_space);
  arena->setAlignment(Align(64));
  lower_calls(entry, Op::arena, [&](Builder& builder, CallInst&) {
    return builder.CreateAddrSpaceCast(arena, builder.getPtrTy());
  });
}

void lower_approximations(Function& entry) {
  for (const auto& [op, instruction] : std::initializer_list<std::pair<Op, Intrinsic::ID>>{
           {Op::approx_exp2, Intrinsic::nvvm_ex2_approx_ftz},
           {Op::approx_log2, Intrinsic::nvvm_lg2_approx_f},
           {Op::approx_sin, Intrinsic::nvvm_sin_approx_ftz_f},
           {Op::approx_cos, Intrinsic::nvvm_cos_approx_ftz_f},
           {Op::approx_reciprocal, Intrinsic::nvvm_rcp_approx_ftz_f},
           {Op::approx_sqrt, Intrinsic::nvvm_sqrt_approx_ftz_f},
           {Op::approx_rsqrt, Intrinsic::nvvm_rsqrt_approx_ftz_f},
       }) {
    lower_calls(entry, op, [&, id = instruction](Builder& builder, CallInst& call) {
      return builder.CreateIntrinsic(call.getType(), id, {call.getArgOperand(0)});
    });
  }
}

/// Where one PTX instruction already does what LLVM would spell out in several.
Value* use_native_instruction(Builder& builder, Instruction& instruction) {
  if (instruction.getOpcode() == Instruction::FDiv && instruction.hasApproxFunc() &&
      instruction.getType()->isFloatTy()) {
    return builder.CreateIntrinsic(Intrinsic::nvvm_div_approx_ftz_f,
                                   {instruction.getOperand(0), instruction.getOperand(1)});
  }
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  if (!call || !call->getType()->isIntegerTy(32)) return nullptr;
  const bool is_signed = call->getIntrinsicID() == Intrinsic::fptosi_sat;
  if (!is_signed && call->getIntrinsicID() != Intrinsic::fptoui_sat) return nullptr;
  return builder.CreateIntrinsic(
      is_signed ? Intrinsic::nvvm_f2i_rz : Intrinsic::nvvm_f2ui_rz,
      {builder.CreateFPExt(call->getArgOperand(0), builder.getFloatTy())});
}

}  // namespace

void lower_intrinsics(Kernel& kernel) {
  Function& entry = *kernel.entry;
  lower_collectives(entry);
  lower_geometry(kernel);
  lower_approximations(entry);
  rewrite_each(entry, use_native_instruction);
  for (Instruction& instruction : instructions(entry)) {
    if (auto* fence = dyn_cast<FenceInst>(&instruction)) {
      fence->setSyncScopeID(kernel.context().getOrInsertSyncScopeID("device"));
    }
  }
}

}  // namespace anymetal::cuda
