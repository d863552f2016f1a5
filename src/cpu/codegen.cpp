#include "cpu/codegen.h"

#include <llvm/Target/TargetMachine.h>

#include "check/guards.h"
#include "compiler/collectives.h"
#include "compiler/divergence.h"
#include "compiler/passes.h"
#include "cpu/host.h"
#include "cpu/passes.h"

namespace anymetal::cpu {

KernelCode compile(const KernelRequest& request, Output output) {
  const auto machine = make_host_machine();
  // A private array in memory costs the CPU little, and code that is 32 lanes wide is large.
  Kernel kernel(request, {.unroll_budget = 2000}, *machine);
  llvm::Module& module = kernel.module();
  PassRunner passes(machine.get());

  prepare(kernel, passes);
  if (output == Output::scalar_ir) {
    std::string text;
    llvm::raw_string_ostream(text) << module;
    return {text, {}};
  }

  legalize(kernel, passes);
  guard_memory(kernel, passes);
  lay_out_private_memory(kernel);
  normalize_control_flow(*kernel.entry, passes);
  linearize(*kernel.entry, Divergence(*kernel.entry));
  lower_shared_intrinsics(*kernel.entry);
  passes.run(*kernel.entry, "instsimplify,adce");
  separate_inductions(*kernel.entry);
  checkpoint(module, "linearisation");

  widen(kernel, passes);
  passes.run(*kernel.entry, "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce,lcssa");
  checkpoint(module, "widening");

  llvm::Function& function = loop_over_simdgroups(kernel);
  passes.run(function, "simplifycfg,loop-mssa(licm<allowspeculation>),early-cse");
  for (llvm::Function& each : module) {
    if (!each.isDeclaration()) tune_for_host(each);
  }
  checkpoint(module, "splitting at barriers");
  return {generate_code(module, *machine, output == Output::assembly), kernel.facts};
}

}  // namespace anymetal::cpu
