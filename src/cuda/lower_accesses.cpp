// Puts each access that may be stray, misaligned or inactive under a branch that ptxas turns into
// a predicate. Faults gather as bits in registers, and go to the host once, as the thread ends.
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "check/guards.h"
#include "compiler/intrinsics.h"
#include "cuda/passes.h"

namespace anymetal::cuda {
namespace {

using namespace llvm;

/// `index * scale + displacement` with a 32-bit index takes one comparison, against a limit that
/// all threads share, where a 64-bit offset takes two and the arithmetic that makes it. The size
/// must be under 2 GiB.
Value* test_narrow_index(IRBuilderBase& builder, const Access& access) {
  using namespace PatternMatch;
  Value* offset = access.offset();
  std::uint64_t displacement = 0;
  std::uint64_t scale = 1;
  Value* inner = nullptr;
  if (match(offset, m_Add(m_Value(inner), m_ConstantInt(displacement)))) offset = inner;
  if (match(offset, m_Mul(m_Value(inner), m_ConstantInt(scale)))) offset = inner;
  // With a displacement under the scale, a negative index is always stray.
  if (!match(offset, m_ZExtOrSExt(m_Value(inner))) || !inner->getType()->isIntegerTy(32) ||
      scale > UINT16_MAX || displacement >= scale || displacement + access.bytes() > scale) {
    return nullptr;
  }

  Value* size = builder.CreateTrunc(access.size(), inner->getType());
  Value* count = builder.CreateUDiv(
      builder.CreateAdd(size, builder.getInt32(scale - displacement - access.bytes())),
      builder.getInt32(scale));
  return builder.CreateICmpULT(inner, count);
}

Align known_alignment(const Access& access, ScalarEvolution& evolution) {
  const Align base =
      getKnownAlignment(access.base()->stripPointerCasts(), access.instruction().getDataLayout());
  const std::uint32_t zeros = evolution.getMinTrailingZeros(evolution.getSCEV(access.offset()));
  return std::min(base, Align(std::uint64_t{1} << std::min(zeros, 16U)));
}

class AccessLowering {
 public:
  explicit AccessLowering(Kernel& kernel) : kernel_(kernel), builder_(kernel.context()) {}

  void run(PassRunner& passes) {
    const auto accesses = Access::all_in(*kernel_.entry);
    auto& evolution = passes.analysis<ScalarEvolutionAnalysis>(*kernel_.entry);
    for (const Access& access : accesses) {
      if (kernel_.request.guards && known_alignment(access, evolution) < access.alignment()) {
        maybe_misaligned_.insert(&access.instruction());
      }
    }
    passes.forget();

    // From the last, since each split moves the rest of its block.
    for (const Access& access : reverse(accesses)) lower(access);
    lower_calls(*kernel_.entry, Op::address, [](auto&, auto&) { return nullptr; });

    SmallVector<Instruction*> returns;
    for (BasicBlock& block : *kernel_.entry) {
      if (isa<ReturnInst>(block.getTerminator())) returns.push_back(block.getTerminator());
    }
    for (Instruction* exit : returns) report_faults_before(*exit);
  }

 private:
  void lower(const Access& access) {
    Instruction& instruction = access.instruction();
    builder_.SetInsertPoint(&instruction);
    Value* pointer = builder_.CreatePtrAdd(access.base(), access.offset());
    Value* allowed = access.active();
    if (access.is_checked()) {
      Value* is_inside =
          kernel_.request.specialization.is_compact ? test_narrow_index(builder_, access) : nullptr;
      if (!is_inside) {
        is_inside = create_bounds_test(builder_, access.offset(), access.bytes(), access.size());
      }
      allowed = require(is_inside, allowed, access,
                        access.writes() ? Fault::stray_write : Fault::stray_read);
    }
    // A misaligned access would end the CUDA context, and the framework's work with it.
    if (maybe_misaligned_.contains(&instruction)) {
      Value* low_bits = builder_.CreateAnd(builder_.CreatePtrToInt(pointer, builder_.getInt32Ty()),
                                           access.alignment().value() - 1);
      allowed = require(builder_.CreateIsNull(low_bits), allowed, access, Fault::misaligned);
    }

    if (instruction.isAtomic()) {
      const bool is_shared = op_of(getUnderlyingObject(access.base())) == Op::arena;
      setAtomicSyncScopeID(
          &instruction, kernel_.context().getOrInsertSyncScopeID(is_shared ? "block" : "device"));
    }
    *Access::pointer_of(instruction) = pointer;
    if (allowed != builder_.getTrue()) predicate(instruction, allowed);
  }

  /// Records a fault where `allowed` holds and `condition` does not, and returns both together.
  Value* require(Value* condition, Value* allowed, const Access& access, Fault fault) {
    AllocaInst*& faults = faults_.at(static_cast<std::size_t>(fault));
    if (!faults) {
      IRBuilder<> start(&*kernel_.entry->getEntryBlock().begin());
      faults = start.CreateAlloca(start.getInt32Ty());
      start.CreateStore(start.getInt32(0), faults);
    }
    Value* before = builder_.CreateLoad(builder_.getInt32Ty(), faults);
    Value* after =
        builder_.CreateOr(before, builder_.CreateShl(builder_.getInt32(1), access.object()));
    Value* fails = builder_.CreateLogicalAnd(allowed, builder_.CreateNot(condition));
    builder_.CreateStore(builder_.CreateSelect(fails, after, before), faults);
    return builder_.CreateLogicalAnd(allowed, condition);
  }

  void predicate(Instruction& instruction, Value* allowed) {
    BasicBlock* head = instruction.getParent();
    Instruction* then = SplitBlockAndInsertIfThen(allowed, &instruction, /*Unreachable=*/false);
    builder_.SetInsertPoint(instruction.getNextNode());
    instruction.moveBefore(then->getIterator());
    if (instruction.use_empty()) return;

    // A stray compare-exchange succeeds, or a loop around it would never end.
    Constant* otherwise = Constant::getNullValue(Access::type_of(instruction));
    if (isa<AtomicCmpXchgInst>(instruction)) {
      otherwise = ConstantStruct::getAnon({otherwise, builder_.getTrue()});
    }
    PHINode* result = builder_.CreatePHI(instruction.getType(), 2);
    instruction.replaceAllUsesWith(result);
    result->addIncoming(&instruction, then->getParent());
    result->addIncoming(otherwise, head);
  }

  /// Plain stores of ones, since the record is in host memory, where atomics may not work.
  void report_faults_before(Instruction& exit) {
    for (const auto [kind, variable] : enumerate(faults_)) {
      if (!variable) continue;
      builder_.SetInsertPoint(&exit);
      Value* faults = builder_.CreateLoad(builder_.getInt32Ty(), variable);
      Instruction* then =
          SplitBlockAndInsertIfThen(builder_.CreateIsNotNull(faults), &exit, false,
                                    MDBuilder(kernel_.context()).createUnlikelyBranchWeights());
      BasicBlock* head = then->getParent()->getSinglePredecessor();
      BasicBlock* loop = then->getParent();
      BasicBlock* after = loop->splitBasicBlock(then);
      loop->getTerminator()->eraseFromParent();

      builder_.SetInsertPoint(loop);
      PHINode* left = builder_.CreatePHI(builder_.getInt32Ty(), 2);
      Value* object = builder_.CreateBinaryIntrinsic(Intrinsic::cttz, left, builder_.getTrue());
      Value* record = kernel_.read_launch_pointer(builder_, offsetof(LaunchHeader, faults));
      Value* flag = builder_.CreateAdd(object, builder_.getInt32(kind * FaultRecord::max_objects));
      builder_.CreateStore(builder_.getInt8(1), builder_.CreatePtrAdd(record, flag),
                           /*isVolatile=*/true);
      Value* rest = builder_.CreateAnd(left, builder_.CreateSub(left, builder_.getInt32(1)));
      builder_.CreateCondBr(builder_.CreateIsNotNull(rest), loop, after);
      left->addIncoming(faults, head);
      left->addIncoming(rest, loop);

      builder_.SetInsertPoint(then);
      builder_.CreateStore(builder_.getInt8(1),
                           kernel_.read_launch_pointer(builder_, offsetof(LaunchHeader, alarm)),
                           /*isVolatile=*/true);
    }
  }

  Kernel& kernel_;
  IRBuilder<> builder_;
  SmallPtrSet<const Instruction*, 8> maybe_misaligned_;
  /// By `Fault`: a bit for each object.
  std::array<AllocaInst*, 3> faults_{};
};

}  // namespace

void lower_accesses(Kernel& kernel, PassRunner& passes) { AccessLowering(kernel).run(passes); }

}  // namespace anymetal::cuda
