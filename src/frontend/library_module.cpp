#include "frontend/library_module.h"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace anymetal {
namespace {

using namespace llvm;

/// Reflection has read the annotations, and nothing is kept alive but the chosen kernel.
void strip_annotations(Module& module) {
  for (const char* name : {"llvm.global.annotations", "llvm.used", "llvm.compiler.used"}) {
    if (GlobalVariable* list = module.getNamedGlobal(name)) list->eraseFromParent();
  }
  for (Function& function : module) {
    const Intrinsic::ID id = function.getIntrinsicID();
    if (id != Intrinsic::var_annotation && id != Intrinsic::ptr_annotation) continue;
    for (User* user : make_early_inc_range(function.users())) {
      auto* call = cast<CallInst>(user);
      if (id == Intrinsic::ptr_annotation) call->replaceAllUsesWith(call->getArgOperand(0));
      call->eraseFromParent();
    }
  }
  for (GlobalVariable& global : make_early_inc_range(module.globals())) {
    global.removeDeadConstantUsers();
    if (global.getSection() == "llvm.metadata" && global.use_empty()) global.eraseFromParent();
  }
}

void undo_contraction(Module& module) {
  for (Function& function : module) {
    if (function.getIntrinsicID() != Intrinsic::fmuladd) continue;
    for (User* user : make_early_inc_range(function.users())) {
      auto* call = cast<CallInst>(user);
      IRBuilder<> builder(call);
      Value* product = builder.CreateFMul(call->getArgOperand(0), call->getArgOperand(1));
      call->replaceAllUsesWith(builder.CreateFAdd(product, call->getArgOperand(2)));
      call->eraseFromParent();
    }
  }
}

/// All that uses one of the chosen functions or variables, however indirectly.
DenseSet<const Value*> dependents_of(const Module& module,
                                     function_ref<bool(const GlobalObject&)> is_chosen) {
  SmallVector<const Value*> pending;
  for (const GlobalObject& global : module.global_objects()) {
    if (is_chosen(global)) pending.push_back(&global);
  }
  DenseSet<const Value*> found;
  while (!pending.empty()) {
    for (const User* user : pending.pop_back_val()->users()) {
      const auto* instruction = dyn_cast<Instruction>(user);
      const Value* dependent = instruction ? instruction->getFunction() : user;
      if (found.insert(dependent).second) pending.push_back(dependent);
    }
  }
  return found;
}

}  // namespace

std::optional<Builtin> builtin_held_by(const GlobalVariable& variable) {
  StringRef section = variable.getSection();
  return section.consume_front(builtin_section_prefix) ? builtin_named(section) : std::nullopt;
}

void store_module(Module& module, const MathPragmas& pragmas, ParsedLibrary& library) {
  strip_annotations(module);
  if (pragmas.no_contraction) undo_contraction(module);
  if (pragmas.safe) library.fast_math = false;

  const auto use_lanes = dependents_of(module, [](const GlobalObject& global) {
    static constexpr std::array names{"__am_lane",   "__am_ballot", "__am_shuffle",
                                      "__am_reduce", "__am_scan",   "__am_simdgroup"};
    return any_of(names, [&](StringRef name) { return global.getName().starts_with(name); });
  });
  const auto use_threadgroups = dependents_of(module, [](const GlobalObject& global) {
    return global.getName() == "__am_threadgroup_barrier" ||
           global.getSection() == threadgroup_section;
  });
  for (KernelInfo& kernel : library.kernels) {
    const Function* function = module.getFunction(kernel.symbol);
    kernel.observes_simdgroups |= use_lanes.contains(function);
    kernel.observes_threadgroups |=
        kernel.observes_simdgroups || use_threadgroups.contains(function);
  }

  // Any kernel may read these, through the constants that are computed from them.
  for (const GlobalVariable& variable : module.globals()) {
    const auto builtin = builtin_held_by(variable);
    if (!builtin) continue;
    for (KernelInfo& kernel : library.kernels) {
      kernel.observes_simdgroups |= reveals_simdgroups(*builtin);
      kernel.observes_threadgroups |= reveals_threadgroups(*builtin);
    }
  }

  raw_string_ostream out(library.bitcode);
  WriteBitcodeToFile(module, out);
}

}  // namespace anymetal
