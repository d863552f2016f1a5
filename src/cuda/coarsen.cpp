// Makes each GPU thread run several Metal threads at once, when they are small.
//
// A thread that loads a value or two and ends spends its life waiting, and too few such loads are
// in flight to fill the memory bus. So branches become predicates, and the straight line that is
// left is zipped with copies of itself for the next threadgroups along x:
//
//   if (i < n) y[i] = x[i];   =>   a = x[i] if i < n;   b = x[j] if j < n;
//                                  y[i] = a if i < n;   y[j] = b if j < n;
//
// Threads of different threadgroups have no order, so any interleaving is right.
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include "compiler/intrinsics.h"
#include "cuda/passes.h"

namespace anymetal::cuda {
namespace {

using namespace llvm;

/// A larger thread keeps the GPU busy by itself, and would pay for running both sides of a branch.
constexpr std::size_t max_instructions = 120;
/// What each access should have in flight over all copies, and how many copies may get it there.
constexpr std::uint64_t wanted_bytes = 32;
constexpr unsigned max_copies = 4;

unsigned copies_for(Function& entry) {
  const auto is_in_the_way = [](const Instruction& instruction) {
    return isa<AllocaInst>(instruction) || is_collective(op_of(&instruction)) ||
           op_of(&instruction) == Op::arena;
  };
  if (entry.getInstructionCount() > max_instructions ||
      any_of(instructions(entry), is_in_the_way)) {
    return 1;
  }
  predicate_small_regions(entry, max_instructions);
  if (entry.size() > 1) return 1;

  std::uint64_t widest = 1;
  for (const Access& access : Access::all_in(entry)) {
    if (!is_launch_read(access, entry)) widest = std::max(widest, access.bytes());
  }
  return std::clamp<std::uint64_t>(wanted_bytes / widest, 1, max_copies);
}

/// The last block along x may have fewer threadgroups than copies.
void mask_missing_groups(Kernel& kernel) {
  IRBuilder<> builder(&kernel.entry->getEntryBlock().front());
  Value* exists = builder.CreateICmpULT(
      create(builder, Op::group, builder.getInt32(0)),
      kernel.read_launch(builder, builder.getInt32Ty(), offsetof(LaunchHeader, groups)));
  for (const Access& access : Access::all_in(*kernel.entry)) {
    if (!is_launch_read(access, *kernel.entry)) access.restrict_to(exists);
  }
}

}  // namespace

void coarsen(Kernel& kernel) {
  if (!kernel.request.specialization.is_wide) return;
  const unsigned copies = kernel.facts.groups_per_block = copies_for(*kernel.entry);
  if (copies == 1) return;

  mask_missing_groups(kernel);
  BasicBlock* line = &kernel.entry->getEntryBlock();
  const SmallVector<Instruction*> originals(make_pointer_range(drop_end(*line)));
  std::vector<ValueToValueMapTy> values(copies);
  IRBuilder<> builder(line->getTerminator());
  for (Instruction* original : originals) {
    const bool is_x =
        op_of(original) == Op::group && cast<ConstantInt>(original->getOperand(0))->isZero();
    for (const auto [copy, own] : enumerate(values)) {
      Value* clone = builder.Insert(original->clone());
      RemapInstruction(cast<Instruction>(clone), own,
                       RF_IgnoreMissingLocals | RF_NoModuleLevelChanges);
      if (is_x) {
        clone = builder.CreateAdd(builder.CreateMul(clone, builder.getInt32(copies)),
                                  builder.getInt32(copy));
      }
      own[original] = clone;
    }
  }
  for (Instruction* original : reverse(originals)) original->eraseFromParent();
}

}  // namespace anymetal::cuda
