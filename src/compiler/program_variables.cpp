// Gives program-scope and static variables their values.
//
// A function constant that is set becomes a true constant. Constants that are computed from those
// have C++ initialisers; each thread gets its own copy and runs them, and the optimiser folds it
// all away. So with tables of pointers, since addresses are only known at run time. Threadgroup
// variables stay, and the few with an initialiser are set on entry.
#include <llvm/IR/ReplaceConstant.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

void initialize(IRBuilderBase& builder, Value* destination, GlobalVariable& variable) {
  Constant* value = variable.getInitializer();
  const std::uint64_t size = variable.getDataLayout().getTypeAllocSize(value->getType());
  const Align alignment = variable.getAlign().valueOrOne();
  if (value->isNullValue()) {
    builder.CreateMemSet(destination, builder.getInt8(0), size, alignment);
    return;
  }
  if (value->needsRelocation()) {
    builder.CreateAlignedStore(value, destination, alignment);
    return;
  }
  auto* source = new GlobalVariable(*variable.getParent(), value->getType(), /*isConstant=*/true,
                                    GlobalValue::InternalLinkage, value, "initial");
  source->setAlignment(alignment);
  builder.CreateMemCpy(destination, alignment, source, alignment, size);
}

}  // namespace

void bind_function_constants(Kernel& kernel) {
  for (const auto& [symbol, bytes] : kernel.request.constants) {
    if (GlobalVariable* variable = kernel.module().getNamedGlobal(symbol)) {
      variable->replaceInitializer(ConstantDataArray::getString(kernel.context(), bytes, false));
      variable->setConstant(true);
      variable->setLinkage(GlobalValue::InternalLinkage);
    }
  }
}

void localize_variables(Kernel& kernel) {
  Function& entry = *kernel.entry;
  lower_calls(entry, Op::constant_defined, [](IRBuilder<>& builder, CallInst& call) {
    const auto* constant = dyn_cast<GlobalVariable>(call.getArgOperand(0));
    return builder.getInt1(!constant || !constant->isDeclaration());
  });

  SmallVector<GlobalVariable*> variables;
  for (GlobalVariable& variable : kernel.module().globals()) {
    variable.removeDeadConstantUsers();
    if (!variable.hasDefinitiveInitializer() || variable.use_empty()) continue;
    if (!variable.isConstant() || variable.getInitializer()->needsRelocation()) {
      variables.push_back(&variable);
    }
  }

  IRBuilder<> builder(&entry.getEntryBlock().front());
  DenseMap<GlobalVariable*, AllocaInst*> copies;
  for (GlobalVariable* variable : variables) {
    if (variable->getSection() == threadgroup_section) continue;
    AllocaInst* copy = copies[variable] = builder.CreateAlloca(variable->getValueType());
    copy->setAlignment(std::max(copy->getAlign(), variable->getAlign().valueOrOne()));
  }

  bool needs_barrier = false;
  for (GlobalVariable* variable : variables) {
    if (AllocaInst* copy = copies.lookup(variable)) {
      initialize(builder, copy, *variable);
    } else if (!isa<UndefValue>(variable->getInitializer())) {
      initialize(builder, variable, *variable);
      needs_barrier = true;
    }
  }
  if (needs_barrier) create(builder, Op::threadgroup_barrier, builder.getTrue());

  convertUsersOfConstantsToInstructions(SmallVector<Constant*>(variables.begin(), variables.end()));
  for (const auto [variable, copy] : copies) {
    variable->replaceUsesWithIf(copy, [](Use& use) { return isa<Instruction>(use.getUser()); });
  }
}

}  // namespace anymetal
