#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "anymetal/error.h"
#include "base/text.h"
#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

/// Unrolling one loop can make the trip counts of others constant.
constexpr int max_unroll_rounds = 6;

/// No pass here may thread jumps or unswitch loops: lanes must still meet where the source says.
void optimize(Kernel& kernel, PassRunner& passes) {
  Function& entry = *kernel.entry;
  const auto promote_private_memory = [&] {
    promote_to_values(entry, passes);
    passes.run(entry, "early-cse,instcombine<no-verify-fixpoint>,simplifycfg");
  };

  promote_private_memory();
  tag_distinct_memories(kernel);
  passes.run(entry, "loop-mssa(licm<allowspeculation>,loop-rotate),early-cse,simplifycfg");
  for (int round = 0; round < max_unroll_rounds && unroll_loops(kernel, passes); ++round) {
    passes.run(entry, "simplifycfg,instsimplify");
    promote_private_memory();
  }
  expand_memory_copies(entry);
  promote_to_values(entry, passes);
  tag_distinct_memories(kernel);
  // Removing partial redundancies would put addresses into phis, where their strides are lost.
  passes.run(entry,
             "gvn<no-pre;no-load-pre>,sccp,instcombine<no-verify-fixpoint>,"
             "loop-mssa(licm<allowspeculation>),dse,adce,simplifycfg");
  expand_memory_copies(entry);
}

/// Code that the optimiser found undefined must still do no harm, so it returns.
void make_every_path_return(Function& entry) {
  for (Instruction& instruction : make_early_inc_range(instructions(entry))) {
    if (isa<UnreachableInst>(instruction)) {
      IRBuilder<>(&instruction).CreateRetVoid();
      instruction.eraseFromParent();
    } else if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
      const bool is_hint = call->isAssumeLikeIntrinsic() ||
                           call->getIntrinsicID() == Intrinsic::trap ||
                           call->getIntrinsicID() == Intrinsic::prefetch;
      if (is_hint && call->use_empty()) instruction.eraseFromParent();
    }
  }
}

void refuse_what_is_undefined(Kernel& kernel) {
  for (const FunctionConstantInfo& constant : kernel.request.library.constants) {
    const GlobalVariable* variable = kernel.module().getNamedGlobal(constant.symbol);
    if (variable && variable->isDeclaration()) {
      throw LaunchError(concat("kernel '", kernel.request.kernel.name, "' needs function constant ",
                               constant.index, " ('", constant.name, "'), which is not set"));
    }
  }
  for (const GlobalValue& global : kernel.module().global_values()) {
    const auto* function = dyn_cast<Function>(&global);
    const bool is_known = function && (function->isIntrinsic() || op_of(function) != Op::none);
    if (global.isDeclaration() && !is_known) {
      kernel.fail("it uses '" + source_name(global) + "', which is declared but not defined");
    }
  }
  for (const Instruction& instruction : instructions(*kernel.entry)) {
    const auto* call = dyn_cast<CallBase>(&instruction);
    if (call && !call->getCalledFunction()) {
      kernel.fail("it calls a function pointer whose value is not known at compile time");
    }
    if (isa<IntrinsicInst>(instruction) && instruction.mayReadOrWriteMemory() &&
        any_of(call->args(), [](Value* value) { return value->getType()->isPtrOrPtrVectorTy(); })) {
      kernel.fail("it uses '" + call->getCalledFunction()->getName() +
                  "', which cannot be guarded");
    }
    const auto* variable = dyn_cast<AllocaInst>(&instruction);
    if (variable && !variable->isStaticAlloca()) kernel.fail("it allocates memory at run time");
  }
}

}  // namespace

void prepare(Kernel& kernel, PassRunner& passes) {
  Module& module = kernel.module();
  hide_tables(module, true);
  bind_function_constants(kernel);
  for (Function& function : module) apply_metal_semantics(kernel, function);
  keep_collectives_in_their_loops(kernel);
  build_entry(kernel);
  inline_everything(kernel, passes);
  checkpoint(module, "inlining");

  localize_variables(kernel);
  optimize(kernel, passes);
  hide_tables(module, false);
  make_every_path_return(*kernel.entry);
  passes.run(module, "globaldce");
  refuse_what_is_undefined(kernel);
  checkpoint(module, "optimisation");
}

}  // namespace anymetal
