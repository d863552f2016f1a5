// Keeps a collective that the source puts inside a loop inside that loop.
//
//   while (true) { if (mine) { sum = simd_sum(x); break; } }
//
// The branch that breaks cannot reach the loop's start again, so in the flow graph it comes after
// the loop, and lanes that left in different iterations would meet in its `simd_sum`. An edge back
// to the header that is never taken keeps it in the iteration where it was written.
//
// So with the last writes of a thread that returns while others go on to a barrier.
//
// Expects: Clang's own output, with blocks in source order and no value live across statements.
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;
using Blocks = SmallPtrSet<const BasicBlock*, 32>;

Blocks blocks_that_call(Module& module, function_ref<bool(Op)> is_chosen) {
  SetVector<Function*> functions;
  for (Function& function : module) {
    if (is_chosen(op_of(&function))) functions.insert(&function);
  }
  Blocks blocks;
  for (std::size_t next = 0; next < functions.size(); ++next) {
    for (User* user : functions[next]->users()) {
      if (auto* instruction = dyn_cast<Instruction>(user)) {
        blocks.insert(instruction->getParent());
        functions.insert(instruction->getFunction());
      }
    }
  }
  return blocks;
}

/// The blocks from the header to the last one in the loop, as they were written.
SmallVector<BasicBlock*> lexical_extent(const Loop& loop) {
  SmallVector<BasicBlock*> extent;
  unsigned remaining = loop.getNumBlocks();
  for (BasicBlock* block = loop.getHeader(); block && remaining > 0; block = block->getNextNode()) {
    extent.push_back(block);
    if (loop.contains(block)) --remaining;
  }
  return extent;
}

bool may_write_for_others(const BasicBlock& block) {
  return any_of(block, [](const Instruction& instruction) {
    const auto* store = dyn_cast<StoreInst>(&instruction);
    return store ? !isa<AllocaInst>(store->getPointerOperand())
                 : op_of(&instruction) != Op::never && instruction.mayWriteToMemory();
  });
}

/// Or LLVM would merge such a write with the kernel's last, which comes after the barrier.
void keep_writes_from_the_exit(Function& kernel) {
  for (BasicBlock& block : kernel) {
    if (!isa<ReturnInst>(block.getTerminator())) continue;
    for (BasicBlock* before : predecessors(&block)) {
      IRBuilder<>(before->getTerminator()).CreateIntrinsic(Intrinsic::sideeffect, {});
    }
  }
}

/// Mends one loop, innermost first, and returns whether there was one to mend.
bool pin_one_loop(Function& function, const Blocks& collective, const Blocks& barriers) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  const auto outermost_first = loops.getLoopsInPreorder();
  for (const Loop* loop : reverse(outermost_first)) {
    const bool has_barrier = any_of(loop->blocks(), [&](auto* b) { return barriers.contains(b); });
    bool changed = false;
    for (BasicBlock* block : lexical_extent(*loop)) {
      const bool must_stay =
          collective.contains(block) || (has_barrier && may_write_for_others(*block));
      if (loop->contains(block) || !must_stay || !dominators.isReachableFromEntry(block) ||
          !dominators.dominates(loop->getHeader(), block)) {
        continue;
      }
      BasicBlock* rest = block->splitBasicBlock(block->getTerminator());
      block->getTerminator()->eraseFromParent();
      IRBuilder<> builder(block);
      builder.CreateCondBr(create(builder, Op::never), loop->getHeader(), rest);
      changed = true;
    }
    if (changed) return true;
  }
  return false;
}

}  // namespace

void keep_collectives_in_their_loops(Kernel& kernel) {
  Module& module = kernel.module();
  const Blocks collective = blocks_that_call(module, is_collective);
  const Blocks barriers =
      blocks_that_call(module, [](Op op) { return op == Op::threadgroup_barrier; });
  for (Function& function : module) {
    if (none_of(function, [&](BasicBlock& block) { return collective.contains(&block); })) continue;
    while (pin_one_loop(function, collective, barriers)) {
    }
  }
  if (barriers.empty()) return;
  keep_writes_from_the_exit(*module.getFunction(kernel.request.kernel.symbol));
}

}  // namespace anymetal
