// Unrolls loops completely where that is cheap, or is asked for, or frees a private array from
// memory. Partial unrolling is left to each device, after it has added its guards.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

constexpr std::uint64_t cheap_size = 300;
/// For loops that may end early, where only a bound is known.
constexpr unsigned max_bounded_trips = 32;

bool indexes_private_array(const Loop& loop) {
  return any_of(loop.blocks(), [&](const BasicBlock* block) {
    return any_of(*block, [&](const Instruction& instruction) {
      return isa<GetElementPtrInst>(instruction) && !loop.hasLoopInvariantOperands(&instruction) &&
             isa<AllocaInst>(getUnderlyingObject(&instruction));
    });
  });
}

/// The trip count to unroll by, or 0 to leave the loop.
unsigned complete_count(const Loop& loop, ScalarEvolution& evolution, unsigned budget) {
  const TransformationMode pragma = hasUnrollTransformation(&loop);
  if ((pragma & TM_Disable) != 0) return 0;
  const unsigned exact = evolution.getSmallConstantTripCount(&loop);
  const unsigned bound = evolution.getSmallConstantMaxTripCount(&loop);
  if (exact == 0 && (bound == 0 || bound > max_bounded_trips)) return 0;

  std::uint64_t size = 0;
  for (const BasicBlock* block : loop.blocks()) size += block->size() * std::uint64_t{bound};
  if (exact != 0 && size <= cheap_size && loop.isInnermost()) return bound;
  return size <= budget && ((pragma & TM_Enable) != 0 || indexes_private_array(loop)) ? bound : 0;
}

}  // namespace

bool unroll_loops(Kernel& kernel, PassRunner& passes) {
  Function& entry = *kernel.entry;
  passes.run(entry, "loop-simplify,lcssa");
  auto& loops = passes.analysis<LoopAnalysis>(entry);
  auto& evolution = passes.analysis<ScalarEvolutionAnalysis>(entry);
  OptimizationRemarkEmitter remarks(&entry);

  bool changed = false;
  const auto outermost_first = loops.getLoopsInPreorder();
  for (Loop* loop : reverse(outermost_first)) {
    UnrollLoopOptions options{};
    options.Count = complete_count(*loop, evolution, kernel.traits.unroll_budget);
    if (options.Count == 0) continue;
    changed |= UnrollLoop(loop, options, &loops, &evolution,
                          &passes.analysis<DominatorTreeAnalysis>(entry),
                          &passes.analysis<AssumptionAnalysis>(entry),
                          &passes.analysis<TargetIRAnalysis>(entry), &remarks,
                          /*PreserveLCSSA=*/true) != LoopUnrollResult::Unmodified;
  }
  return changed;
}

}  // namespace anymetal
