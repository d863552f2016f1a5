// Wraps the code of a simdgroup in loops over simdgroups and threadgroups, and splits it at its
// threadgroup barriers.
//
// One core runs a whole threadgroup, so a simdgroup cannot wait for the others. Instead it notes
// which barrier it has reached and makes way for the next, round after round:
//
//   A; barrier; B   =>   do for (s : simdgroups) switch (at[s]) { 0: A; at[s] = 1; continue;
//                                                                 1: B; at[s] = done; }
//                        while (any at[s] != done);
//
// A simdgroup that has returned takes no part in later barriers, as on Apple's GPUs.
//
// Expects: a phi for each value that leaves a loop, so that inner loops store nothing.
// Leaves:  no intrinsics; values that crossed a barrier have a slot in their simdgroup's frame.
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "compiler/intrinsics.h"
#include "cpu/codegen.h"
#include "cpu/passes.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;

constexpr std::uint32_t done = UINT32_MAX;

enum Argument : std::uint8_t { launch, arena, frames, x_begin, x_end, y, z };

class SimdgroupLoop {
 public:
  explicit SimdgroupLoop(Kernel& kernel)
      : kernel_(kernel),
        builder_(kernel.context()),
        count_(kernel.request.specialization.simdgroups()) {}

  Function& build() {
    take_over_entry();
    find_barriers();
    open_loops();
    const auto crossings = find_crossing_values();
    close_loops();
    for (const auto& [value, resumes] : crossings) keep_in_frame(*value, resumes);

    // With no barrier, the simdgroups can all use one frame.
    std::uint64_t& frame_bytes = kernel_.facts.frame_bytes;
    frame_bytes = alignTo(frame_bytes, scratch_alignment);
    frame_offset_->setOperand(1, builder_.getInt64(resumes_.empty() ? 0 : frame_bytes));
    if (!resumes_.empty()) frame_bytes *= count_;
    return *function_;
  }

 private:
  BasicBlock* make_block(StringRef name, BasicBlock* before) {
    return BasicBlock::Create(kernel_.context(), name, function_, before);
  }

  void take_over_entry() {
    Type* pointer = builder_.getPtrTy();
    Type* index = builder_.getInt32Ty();
    function_ = Function::Create(
        FunctionType::get(builder_.getVoidTy(),
                          {pointer, pointer, pointer, index, index, index, index}, false),
        GlobalValue::ExternalLinkage, kernel_symbol, kernel_.module());
    function_->setDoesNotThrow();
    function_->addDereferenceableParamAttr(launch, kernel_.layout.size);
    function_->addParamAttr(launch,
                            Attribute::getWithAlignment(kernel_.context(), Align(vector_bytes)));
    function_->splice(function_->end(), kernel_.entry);
    kernel_.entry->getArg(0)->replaceAllUsesWith(function_->getArg(launch));
    std::exchange(kernel_.entry, nullptr)->eraseFromParent();
    start_ = &function_->getEntryBlock();
  }

  void find_barriers() {
    for (CallInst* barrier : calls_of(*function_, Op::threadgroup_barrier)) {
      if (count_ > 1) resumes_.insert(barrier->getParent()->splitBasicBlock(barrier, "resume"));
      barrier->eraseFromParent();
    }
  }

  void open_loops() {
    BasicBlock* prologue = make_block("prologue", start_);
    threadgroup_ = make_block("threadgroup", start_);
    BasicBlock* dispatch = make_block("simdgroup", start_);

    builder_.SetInsertPoint(prologue);
    positions_ = builder_.CreateAlloca(builder_.getInt32Ty(), builder_.getInt32(count_));
    builder_.CreateBr(threadgroup_);
    for (Instruction& instruction : make_early_inc_range(instructions(*function_))) {
      if (isa<AllocaInst>(instruction)) {
        instruction.moveBefore(prologue->getTerminator()->getIterator());
      }
    }

    builder_.SetInsertPoint(threadgroup_);
    x_ = builder_.CreatePHI(builder_.getInt32Ty(), 2, "x");
    x_->addIncoming(function_->getArg(x_begin), prologue);
    if (!resumes_.empty()) {
      builder_.CreateMemSet(positions_, builder_.getInt8(0), 4 * count_, Align(4));
    }
    builder_.CreateBr(dispatch);

    builder_.SetInsertPoint(dispatch);
    simdgroup_ = builder_.CreatePHI(builder_.getInt32Ty(), 3, "s");
    simdgroup_->addIncoming(builder_.getInt32(0), threadgroup_);
    // The bitwise and of the positions so far in this round.
    progress_ = builder_.CreatePHI(builder_.getInt32Ty(), 3);
    progress_->addIncoming(builder_.getInt32(done), threadgroup_);
    frame_offset_ = builder_.Insert(BinaryOperator::CreateMul(
        builder_.CreateZExt(simdgroup_, builder_.getInt64Ty()), builder_.getInt64(0)));
    frame_ = builder_.CreatePtrAdd(function_->getArg(frames), frame_offset_);
    builder_.CreateBr(start_);

    lower_calls(*function_, Op::simdgroup, [&](auto&, auto&) { return simdgroup_; });
    lower_calls(*function_, Op::frame, [&](auto&, auto&) { return frame_; });
    lower_calls(*function_, Op::arena, [&](auto&, auto&) { return function_->getArg(arena); });
    lower_calls(*function_, Op::group, [&](auto&, CallInst& call) {
      const std::array<Value*, 3> position{x_, function_->getArg(y), function_->getArg(z)};
      return position.at(cast<ConstantInt>(call.getArgOperand(0))->getZExtValue());
    });
  }

  /// Whether a value is the same for the whole threadgroup. If so, it is computed once for it.
  bool hoist(Value* value) {
    auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction || instruction->getParent() == threadgroup_ || isa<AllocaInst>(value)) {
      return true;
    }
    const bool is_movable = isSafeToSpeculativelyExecute(instruction) &&
                            (!instruction->mayReadFromMemory() ||
                             instruction->hasMetadata(LLVMContext::MD_invariant_load));
    if (!is_movable || pinned_.contains(instruction) ||
        !all_of(instruction->operands(), [&](Value* operand) { return hoist(operand); })) {
      pinned_.insert(instruction);
      return false;
    }
    instruction->moveBefore(threadgroup_->getTerminator()->getIterator());
    return true;
  }

  /// The blocks after barriers at whose start a value is live.
  SmallVector<BasicBlock*> resumes_needing(Instruction& value) const {
    SmallSetVector<BasicBlock*, 16> live_in;
    const auto reach = [&](BasicBlock* block) {
      if (block != value.getParent()) live_in.insert(block);
    };
    for (const Use& use : value.uses()) {
      auto* user = cast<Instruction>(use.getUser());
      reach(isa<PHINode>(user) ? cast<PHINode>(user)->getIncomingBlock(use) : user->getParent());
    }
    // NOLINTNEXTLINE(modernize-loop-convert): the set grows
    for (std::size_t next = 0; next < live_in.size(); ++next) {
      for (BasicBlock* predecessor : predecessors(live_in[next])) reach(predecessor);
    }
    return filter_to_vector(live_in, [&](BasicBlock* block) { return resumes_.contains(block); });
  }

  SmallVector<std::pair<Instruction*, SmallVector<BasicBlock*>>> find_crossing_values() {
    SmallVector<std::pair<Instruction*, SmallVector<BasicBlock*>>> crossings;
    if (resumes_.empty()) return crossings;
    SmallVector<Instruction*> values;
    for (BasicBlock& block : make_range(start_->getIterator(), function_->end())) {
      append_range(values, make_pointer_range(block));
    }
    for (Instruction* value : values) {
      auto resumes = resumes_needing(*value);
      if (!resumes.empty() && !hoist(value)) crossings.emplace_back(value, std::move(resumes));
    }
    return crossings;
  }

  void close_loops() {
    BasicBlock* dispatch = simdgroup_->getParent();
    BasicBlock* yield = make_block("yield", nullptr);
    PHINode* position = PHINode::Create(builder_.getInt32Ty(), 2, "at", yield);
    const auto yield_from = [&](BasicBlock* block, std::uint32_t at) {
      block->getTerminator()->eraseFromParent();
      BranchInst::Create(yield, block);
      position->addIncoming(builder_.getInt32(at), block);
    };
    for (BasicBlock& block : *function_) {
      if (isa_and_present<ReturnInst>(block.getTerminator())) yield_from(&block, done);
    }

    builder_.SetInsertPoint(dispatch->getTerminator());
    Value* saved = builder_.CreateGEP(builder_.getInt32Ty(), positions_, simdgroup_);
    if (!resumes_.empty()) {
      SwitchInst* resume =
          builder_.CreateSwitch(builder_.CreateLoad(builder_.getInt32Ty(), saved), yield);
      resume->getNextNode()->eraseFromParent();
      position->addIncoming(builder_.getInt32(done), dispatch);
      resume->addCase(builder_.getInt32(0), start_);
      for (BasicBlock* block : resumes_) {
        const std::uint32_t number = resume->getNumCases();
        yield_from(block->getSinglePredecessor(), number);
        resume->addCase(builder_.getInt32(number), block);
      }
    }

    BasicBlock* round_over = make_block("round_over", nullptr);
    BasicBlock* next_group = make_block("next_threadgroup", nullptr);
    BasicBlock* exit = make_block("exit", nullptr);

    builder_.SetInsertPoint(yield);
    if (!resumes_.empty()) builder_.CreateStore(position, saved);
    Value* progress = builder_.CreateAnd(progress_, position);
    Value* next = builder_.CreateNUWAdd(simdgroup_, builder_.getInt32(1));
    builder_.CreateCondBr(builder_.CreateICmpULT(next, builder_.getInt32(count_)), dispatch,
                          round_over);
    simdgroup_->addIncoming(next, yield);
    progress_->addIncoming(progress, yield);

    builder_.SetInsertPoint(round_over);
    Value* is_done = resumes_.empty() ? builder_.getTrue()
                                      : builder_.CreateICmpEQ(progress, builder_.getInt32(done));
    builder_.CreateCondBr(is_done, next_group, dispatch);
    simdgroup_->addIncoming(builder_.getInt32(0), round_over);
    progress_->addIncoming(builder_.getInt32(done), round_over);

    builder_.SetInsertPoint(next_group);
    Value* next_x = builder_.CreateNUWAdd(x_, builder_.getInt32(1));
    builder_.CreateCondBr(builder_.CreateICmpULT(next_x, function_->getArg(x_end)), threadgroup_,
                          exit);
    x_->addIncoming(next_x, next_group);

    builder_.SetInsertPoint(exit);
    builder_.CreateRetVoid();
  }

  void keep_in_frame(Instruction& value, ArrayRef<BasicBlock*> resumes) {
    const std::uint64_t bytes = value.getDataLayout().getTypeStoreSize(value.getType());
    const Align alignment(std::min<std::uint64_t>(PowerOf2Ceil(bytes), scratch_alignment));
    const std::uint64_t offset = alignTo(kernel_.facts.frame_bytes, alignment);
    kernel_.facts.frame_bytes = offset + bytes;
    const auto slot = [&] { return builder_.CreatePtrAdd(frame_, builder_.getInt64(offset)); };

    const SmallVector<Use*> uses(make_pointer_range(value.uses()));
    SSAUpdater updater;
    updater.Initialize(value.getType(), "");
    updater.AddAvailableValue(value.getParent(), &value);
    for (BasicBlock* resume : resumes) {
      builder_.SetInsertPoint(resume->begin());
      updater.AddAvailableValue(resume,
                                builder_.CreateAlignedLoad(value.getType(), slot(), alignment));
    }
    for (Use* use : uses) updater.RewriteUseAfterInsertions(*use);

    builder_.SetInsertPoint(isa<PHINode>(value) ? value.getParent()->getFirstNonPHIIt()
                                                : std::next(value.getIterator()));
    builder_.CreateAlignedStore(&value, slot(), alignment);
  }

  Kernel& kernel_;
  IRBuilder<> builder_;
  std::uint32_t count_;
  Function* function_ = nullptr;
  BasicBlock* start_ = nullptr;
  BasicBlock* threadgroup_ = nullptr;
  SetVector<BasicBlock*> resumes_;
  Value* positions_ = nullptr;
  PHINode* x_ = nullptr;
  PHINode* simdgroup_ = nullptr;
  PHINode* progress_ = nullptr;
  Instruction* frame_offset_ = nullptr;
  Value* frame_ = nullptr;
  DenseSet<const Instruction*> pinned_;
};

}  // namespace

Function& loop_over_simdgroups(Kernel& kernel) { return SimdgroupLoop(kernel).build(); }

}  // namespace anymetal::cpu
