// Unrolls small loops that load from a buffer, so that several of their loads are in flight.
//
// ptxas does that only where it can count the iterations, which for `i += 256; i < n` takes the
// assumption that the loop ends.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include "cuda/passes.h"

namespace anymetal::cuda {
namespace {

using namespace llvm;

constexpr std::size_t max_instructions = 32;
constexpr unsigned iterations_at_once = 4;

bool waits_on_memory(const Loop& loop) {
  if (loop.getNumBlocks() != 1 || hasUnrollTransformation(&loop) == TM_SuppressedByUser) {
    return false;
  }
  const BasicBlock& body = *loop.getHeader();
  const auto is_buffer_load = [](const Instruction& instruction) {
    const auto* load = dyn_cast<LoadInst>(&instruction);
    return load && load->isSimple() && load->getPointerAddressSpace() == global_space;
  };
  const auto is_convergent = [](const Instruction& instruction) {
    return isa<CallInst>(instruction) && cast<CallInst>(instruction).isConvergent();
  };
  return body.size() <= max_instructions && any_of(body, is_buffer_load) &&
         none_of(body, is_convergent);
}

}  // namespace

void overlap_loads(Function& function, PassRunner& passes) {
  passes.run(function, "loop-simplify,lcssa");
  function.setWillReturn();
  auto& loops = passes.analysis<LoopAnalysis>(function);
  OptimizationRemarkEmitter remarks(&function);
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (!waits_on_memory(*loop)) continue;
    UnrollLoopOptions options{};
    options.Count = iterations_at_once;
    options.Runtime = true;
    options.AllowExpensiveTripCount = true;
    const LoopUnrollResult result =
        UnrollLoop(loop, options, &loops, &passes.analysis<ScalarEvolutionAnalysis>(function),
                   &passes.analysis<DominatorTreeAnalysis>(function),
                   &passes.analysis<AssumptionAnalysis>(function),
                   &passes.analysis<TargetIRAnalysis>(function), &remarks, /*PreserveLCSSA=*/true);
    if (result == LoopUnrollResult::PartiallyUnrolled) loop->setLoopAlreadyUnrolled();
  }
  function.removeFnAttr(Attribute::WillReturn);
}

}  // namespace anymetal::cuda
