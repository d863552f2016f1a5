// Moves private variables into the simdgroup's frame, with a copy for each lane.
//
// The copies are interleaved, so that `a[i]` with a uniform index is one vector load:
//
//   offset   =>   offset * 32 + lane * granule
//
// Kernels pun types freely, so the granule is the narrowest access, and wider ones are split. A
// variable whose address is stored, compared or chosen at run time needs real addresses, and has
// its copies one after another instead.
#include "compiler/intrinsics.h"
#include "cpu/codegen.h"
#include "cpu/passes.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;

/// Empty unless every use is as the base of an access.
SmallVector<Access> direct_accesses(AllocaInst& variable) {
  SmallVector<Access> accesses;
  for (const Use& use : variable.uses()) {
    if (op_of(use.getUser()) != Op::address || use.getOperandNo() != Access::base_operand) {
      return {};
    }
    for (User* user : use.getUser()->users()) {
      if (const auto access = Access::of(*cast<Instruction>(user))) accesses.push_back(*access);
    }
  }
  const auto is_atomic = [](const Access& access) { return access.instruction().isAtomic(); };
  return any_of(accesses, is_atomic) ? SmallVector<Access>() : accesses;
}

void interleave(const Access& access, Value* base, std::uint64_t granule) {
  Instruction& instruction = access.instruction();
  CallInst& address = access.address();
  IRBuilder<> builder(&instruction);
  Value* lane = builder.CreateZExt(create(builder, Op::lane), builder.getInt64Ty());
  Value* first = builder.CreateAdd(builder.CreateMul(access.offset(), builder.getInt64(simd_width)),
                                   builder.CreateMul(lane, builder.getInt64(granule)));
  address.setArgOperand(Access::base_operand, base);
  address.setArgOperand(Access::size_operand,
                        builder.CreateMul(access.size(), builder.getInt64(simd_width)));
  address.setArgOperand(Access::offset_operand, first);
  address.moveBefore(instruction.getIterator());
  if (access.bytes() == granule) return;

  Type* whole_type = builder.getIntNTy(8 * access.bytes());
  Type* piece_type = builder.getIntNTy(8 * granule);
  Value* whole = access.writes()
                     ? builder.CreateBitOrPointerCast(instruction.getOperand(0), whole_type)
                     : Constant::getNullValue(whole_type);
  for (std::uint64_t byte = 0; byte < access.bytes(); byte += granule) {
    auto* piece_address = cast<CallInst>(address.clone());
    piece_address->setArgOperand(Access::offset_operand,
                                 builder.CreateAdd(first, builder.getInt64(byte * simd_width)));
    builder.Insert(piece_address);
    if (access.writes()) {
      builder.CreateStore(builder.CreateTrunc(builder.CreateLShr(whole, 8 * byte), piece_type),
                          piece_address);
    } else {
      Value* piece = builder.CreateZExt(builder.CreateLoad(piece_type, piece_address), whole_type);
      whole = builder.CreateOr(builder.CreateShl(piece, 8 * byte), whole);
    }
  }
  if (!access.writes()) {
    instruction.replaceAllUsesWith(builder.CreateBitOrPointerCast(whole, access.type()));
  }
  instruction.eraseFromParent();
  address.eraseFromParent();
}

}  // namespace

void lay_out_private_memory(Kernel& kernel) {
  SmallVector<AllocaInst*> variables;
  for (Instruction& instruction : kernel.entry->getEntryBlock()) {
    if (auto* variable = dyn_cast<AllocaInst>(&instruction)) variables.push_back(variable);
  }

  std::uint64_t& frame_bytes = kernel.facts.frame_bytes;
  for (AllocaInst* variable : variables) {
    IRBuilder<> builder(variable);
    const std::uint64_t size = alignTo(
        variable->getAllocationSize(variable->getDataLayout()).value_or(TypeSize::getZero()),
        variable->getAlign());
    Value* base = builder.CreatePtrAdd(create(builder, Op::frame), builder.getInt64(frame_bytes));
    frame_bytes += alignTo(size * simd_width, scratch_alignment);

    const auto accesses = direct_accesses(*variable);
    Align granule(8);
    for (const Access& access : accesses) {
      granule = commonAlignment(std::min(granule, access.alignment()), access.bytes());
    }
    for (const Access& access : accesses) interleave(access, base, granule.value());

    if (!variable->use_empty()) {
      Value* lane = builder.CreateZExt(create(builder, Op::lane), builder.getInt64Ty());
      variable->replaceAllUsesWith(
          builder.CreatePtrAdd(base, builder.CreateMul(lane, builder.getInt64(size))));
    }
    variable->eraseFromParent();
  }
}

}  // namespace anymetal::cpu
