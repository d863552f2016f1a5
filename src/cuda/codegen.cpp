#include "cuda/codegen.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "check/guards.h"
#include "check/obligations.h"
#include "compiler/collectives.h"
#include "compiler/divergence.h"
#include "compiler/passes.h"
#include "cuda/passes.h"

namespace anymetal::cuda {
namespace {

using namespace llvm;

std::unique_ptr<TargetMachine> make_machine(int architecture) {
  const Triple triple("nvptx64-nvidia-cuda");
  static const Target* const target = [&] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string unused;
    return TargetRegistry::lookupTarget(triple, unused);
  }();
  // PTX 8.1 lifts the 4 KB limit on parameters.
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, "sm_" + std::to_string(std::min(architecture, newest_architecture)), "+ptx81",
      TargetOptions(), std::nullopt, std::nullopt, CodeGenOptLevel::Aggressive));
}

/// A warp's hardware runs divergent code well, but does not promise where its lanes meet again.
/// So a kernel with a collective that only some lanes reach is masked, as on the CPU.
void mask_if_needed(Function& entry, PassRunner& passes) {
  const auto is_collective_call = [](const Instruction& i) { return is_collective(op_of(&i)); };
  if (none_of(instructions(entry), is_collective_call)) return;
  normalize_control_flow(entry, passes);
  const Divergence divergence(entry);
  if (any_of(entry, [&](BasicBlock& b) {
        return !divergence.is_converged(&b) && any_of(b, is_collective_call);
      })) {
    linearize(entry, divergence);
    for (Instruction& instruction : instructions(entry)) protect_inactive_lanes(instruction);
  }
}

/// NVPTX stores the low bits of a wider register as they are, but ptxas gets that wrong where the
/// register holds a float. So the truncation stays an instruction of its own.
void truncate_before_storing(Function& function) {
  using namespace PatternMatch;
  for (Instruction& instruction : instructions(function)) {
    Value* wide = nullptr;
    if (!match(&instruction, m_Store(m_Trunc(m_Value(wide)), m_Value())) ||
        !wide->getType()->isIntegerTy(32) || isa<BinaryOperator>(wide)) {
      continue;
    }
    IRBuilder<> builder(&instruction);
    auto* type = FunctionType::get(builder.getInt16Ty(), {wide->getType()}, false);
    Value* low =
        builder.CreateCall(InlineAsm::get(type, "cvt.u16.u32 $0, $1;", "=h,r", false), wide);
    instruction.setOperand(0, builder.CreateTrunc(low, instruction.getOperand(0)->getType()));
  }
}

void replace_entry_by_kernel(Kernel& kernel) {
  LLVMContext& context = kernel.context();
  auto* type = FunctionType::get(Type::getVoidTy(context), {PointerType::get(context, 0)}, false);
  Function* function = Function::Create(type, GlobalValue::ExternalLinkage,
                                        symbol_for(kernel.request.kernel.name), kernel.module());
  function->setCallingConv(CallingConv::PTX_Kernel);
  function->setConvergent();
  function->setDoesNotThrow();
  // This also makes the driver fit the registers to the block.
  function->addFnAttr("nvvm.reqntid",
                      utostr(simd_width * kernel.request.specialization.simdgroups()));
  AttrBuilder block(context);
  block.addByValAttr(ArrayType::get(Type::getInt8Ty(context), kernel.layout.size))
      .addAlignmentAttr(vector_bytes)
      .addAttribute(Attribute::ReadOnly)
      .addAttribute("nvvm.grid_constant");
  function->addParamAttrs(0, block);

  function->splice(function->end(), kernel.entry);
  kernel.entry->getArg(0)->replaceAllUsesWith(function->getArg(0));
  std::exchange(kernel.entry, function)->eraseFromParent();
}

}  // namespace

std::string symbol_for(const std::string& kernel) {
  std::string symbol = "metal_" + kernel;
  std::ranges::replace_if(symbol, [](char c) { return !isAlnum(c); }, '_');
  return symbol;
}

KernelCode compile_to_ptx(const KernelRequest& request, int architecture) {
  const auto machine = make_machine(architecture);
  Kernel kernel(request,
                {.is_gpu = true, .buffer_address_space = global_space, .unroll_budget = 20000},
                *machine);
  Module& module = kernel.module();
  PassRunner passes(machine.get());

  prepare(kernel, passes);
  merge_accesses(kernel, passes);
  guard_memory(kernel, passes);
  hand_checks_to_launch(kernel);
  if (!request.proven_objects && !kernel.facts.bounds.obligations.empty()) {
    return {{}, kernel.facts};
  }

  coarsen(kernel);
  mask_if_needed(*kernel.entry, passes);
  lower_shared_intrinsics(*kernel.entry);
  predicate_small_regions(*kernel.entry);
  lower_accesses(kernel, passes);
  lower_intrinsics(kernel);
  replace_entry_by_kernel(kernel);
  checkpoint(module, "lowering");

  // Not LLVM's full pipeline, whose jump threading breaks up what ptxas would predicate.
  passes.run(*kernel.entry,
             "sroa,infer-address-spaces,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
             "loop-mssa(licm<allowspeculation>),gvn<no-pre;no-load-pre>");
  overlap_loads(*kernel.entry, passes);
  passes.run(*kernel.entry, "slp-vectorizer,instcombine<no-verify-fixpoint>,adce,simplifycfg");
  truncate_before_storing(*kernel.entry);
  checkpoint(module, "optimising for the GPU");
  return {generate_code(module, *machine, /*as_text=*/true), kernel.facts};
}

}  // namespace anymetal::cuda
