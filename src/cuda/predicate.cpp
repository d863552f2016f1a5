// Turns small branches around loads into predicates.
//
//   if (p) t[0] = a[i];  if (q) t[1] = a[j];   =>   x = a[i] if p;  t[0] = x if p;  y = a[j] if q;
//   ...
//
// Within a straight line ptxas starts all the loads before it waits for any; across branches it
// waits for each. Only code outside loops is changed, so a thread wastes a few instructions at
// most.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"
#include "cuda/passes.h"

namespace anymetal::cuda {
namespace {

using namespace llvm;

/// The blocks strictly between a branch and the block where its sides meet, in order.
struct Region {
  BasicBlock* head;
  SmallVector<BasicBlock*> inside;
  BasicBlock* join;
};

bool can_run_unasked(Instruction& instruction) {
  return isa<PHINode, BranchInst>(instruction) || op_of(&instruction) == Op::address ||
         Access::of(instruction) || instruction.isIntDivRem() ||
         isSafeToSpeculativelyExecute(&instruction) ||
         instruction.hasMetadata(LLVMContext::MD_invariant_load);
}

std::optional<Region> region_after(BasicBlock* head, const DominatorTree& dominators,
                                   const PostDominatorTree& post_dominators, const LoopInfo& loops,
                                   std::size_t max_instructions) {
  BasicBlock* join = post_dominators.getNode(head)->getIDom()->getBlock();
  if (!join || !isa<BranchInst>(head->getTerminator()) || head->getSingleSuccessor() ||
      loops.getLoopFor(head)) {
    return {};
  }

  SmallPtrSet<BasicBlock*, 16> seen{join};
  Region region{head, {}, join};
  for (BasicBlock* block : post_order_ext(head, seen)) region.inside.push_back(block);
  region.inside.pop_back();
  std::ranges::reverse(region.inside);

  std::size_t size = 0;
  bool loads = false;
  for (BasicBlock* block : region.inside) {
    size += block->size();
    if (size > max_instructions || loops.getLoopFor(block) || !dominators.dominates(head, block) ||
        !all_of(*block, can_run_unasked)) {
      return {};
    }
    loads |= any_of(*block, IsaPred<LoadInst>);
  }
  return loads ? std::optional(region) : std::nullopt;
}

void flatten(const Region& region, const Function& entry) {
  Instruction* end = region.head->getTerminator();
  IRBuilder<> builder(end);
  DenseMap<const BasicBlock*, Value*> runs{{region.head, builder.getTrue()}};
  const auto taken = [&](BasicBlock* from, const BasicBlock* to) {
    if (from->getUniqueSuccessor()) return runs[from];
    const auto* branch = cast<BranchInst>(from->getTerminator());
    Value* condition = branch->getCondition();
    return builder.CreateLogicalAnd(
        runs[from], branch->getSuccessor(0) == to ? condition : builder.CreateNot(condition));
  };
  /// The phi's value for threads that come from the region.
  const auto chosen = [&](PHINode& phi) {
    Value* value = nullptr;
    for (const auto [incoming, from] : zip(phi.incoming_values(), phi.blocks())) {
      if (runs.contains(from)) {
        value = value ? builder.CreateSelect(taken(from, phi.getParent()), incoming, value)
                      : incoming.get();
      }
    }
    return value;
  };

  for (BasicBlock* block : region.inside) {
    Value* active = builder.getFalse();
    for (BasicBlock* from : predecessors(block)) {
      active = builder.CreateOr(taken(from, block), active);
    }
    runs[block] = active;
    for (Instruction& instruction : make_early_inc_range(drop_end(*block))) {
      if (auto* phi = dyn_cast<PHINode>(&instruction)) {
        phi->replaceAllUsesWith(chosen(*phi));
        phi->eraseFromParent();
        continue;
      }
      const auto access = Access::of(instruction);
      if (access && !is_launch_read(*access, entry)) access->restrict_to(active);
      instruction.moveBefore(end->getIterator());
      protect_inactive_lanes(instruction);
    }
  }

  for (PHINode& phi : region.join->phis()) {
    Value* value = chosen(phi);
    phi.removeIncomingValueIf([&](unsigned i) { return runs.contains(phi.getIncomingBlock(i)); },
                              false);
    phi.addIncoming(value, region.head);
  }
  builder.CreateBr(region.join);
  end->eraseFromParent();
  for (BasicBlock* block : region.inside) block->dropAllReferences();
  for (BasicBlock* block : region.inside) block->eraseFromParent();
  MergeBlockIntoPredecessor(region.join);
}

bool flatten_one_region(Function& entry, std::size_t max_instructions) {
  const DominatorTree dominators(entry);
  const PostDominatorTree post_dominators(entry);
  const LoopInfo loops(dominators);
  for (BasicBlock* head : ReversePostOrderTraversal(&entry)) {
    if (const auto region =
            region_after(head, dominators, post_dominators, loops, max_instructions)) {
      flatten(*region, entry);
      return true;
    }
  }
  return false;
}

}  // namespace

bool is_launch_read(const Access& access, const Function& entry) {
  return !access.is_checked() && isa<Constant>(access.offset()) &&
         getUnderlyingObject(access.base()) == entry.getArg(0);
}

void protect_inactive_lanes(Instruction& instruction) {
  if (!instruction.isIntDivRem()) return;
  IRBuilder<> builder(&instruction);
  // Frozen, as an inactive lane's value may be poison.
  Value* divisor = instruction.getOperand(1);
  if (!isa<Constant>(divisor)) divisor = builder.CreateFreeze(divisor);
  instruction.setOperand(1, harmless_divisor(builder, instruction.getOpcode(), divisor));
}

void predicate_small_regions(Function& entry, std::size_t max_instructions) {
  // Beyond a few, a thread has enough in flight.
  for (int left = 32; left > 0 && flatten_one_region(entry, max_instructions); --left) {
  }
}

}  // namespace anymetal::cuda
