// Inlines every call, callees first, so that each function is cleaned up once, while it is small.
//
// Lanes can only be masked, and pointers only traced to their memory, within one function.
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

/// A hundred times the largest real kernel. Calls that double at each level get here quickly.
constexpr unsigned max_instructions = 1'000'000;

class Inliner {
 public:
  Inliner(Kernel& kernel, PassRunner& passes) : kernel_(kernel), passes_(passes) {}

  void flatten(Function& function) {
    if (!in_progress_.insert(&function).second) {
      kernel_.fail("'" + source_name(function) +
                   "' is recursive; only tail recursion is supported");
    }
    // First, so that the side of `if (__am_on_gpu())` that is not for us is never inlined.
    simplify(function);
    // MLX has tail recursion, which is only a loop.
    const auto is_own_call = [&](const User* user) {
      return isa<CallInst>(user) && cast<CallInst>(user)->getFunction() == &function;
    };
    if (any_of(function.users(), is_own_call)) passes_.run(function, "tailcallelim");
    // Inlining can turn a call through a pointer into a direct one.
    while (inline_calls(function)) simplify(function);
    sizes_[&function] = function.getInstructionCount();
    in_progress_.erase(&function);
  }

 private:
  void simplify(Function& function) {
    promote_to_values(function, passes_);
    passes_.run(function, function.size() > 1 ? "instsimplify,simplifycfg" : "instsimplify");
  }

  bool inline_calls(Function& function) {
    SmallVector<CallBase*> calls;
    for (Instruction& instruction : instructions(function)) {
      auto* call = dyn_cast<CallBase>(&instruction);
      const Function* callee = call ? call->getCalledFunction() : nullptr;
      if (callee && !callee->isDeclaration()) calls.push_back(call);
    }

    std::uint64_t size = function.getInstructionCount();
    // From the last, since each inlining moves the rest of its block.
    for (CallBase* call : reverse(calls)) {
      Function& callee = *call->getCalledFunction();
      if (!sizes_.contains(&callee)) flatten(callee);
      size += sizes_[&callee];
      if (size > max_instructions) {
        kernel_.fail("it has over " + Twine(max_instructions) + " instructions once inlined");
      }
      InlineFunctionInfo info;
      const InlineResult result =
          InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false);
      if (!result.isSuccess()) kernel_.fail(result.getFailureReason());
    }
    return !calls.empty();
  }

  Kernel& kernel_;
  PassRunner& passes_;
  SmallPtrSet<const Function*, 16> in_progress_;
  DenseMap<const Function*, unsigned> sizes_;
};

}  // namespace

void inline_everything(Kernel& kernel, PassRunner& passes) {
  Inliner(kernel, passes).flatten(*kernel.entry);
  passes.run(kernel.module(), "globaldce");
}

}  // namespace anymetal
