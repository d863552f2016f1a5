// Sends accesses at constant offsets outside a private variable to an empty global instead.
//
// SROA would delete them as undefined. This way they reach the guards, like any other stray access.
#include <llvm/IR/InstIterator.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {

using namespace llvm;

void expose_stray_private_accesses(Function& function) {
  Module& module = *function.getParent();
  const DataLayout& layout = module.getDataLayout();
  for (Instruction& instruction : instructions(function)) {
    Use* pointer = Access::pointer_of(instruction);
    if (!pointer || isa<Argument, GlobalValue>(pointer->get())) continue;
    APInt offset(64, 0);
    const auto* variable = dyn_cast<AllocaInst>(pointer->get()->stripAndAccumulateConstantOffsets(
        layout, offset, /*AllowNonInbounds=*/true));
    const auto size = variable ? variable->getAllocationSize(layout) : std::nullopt;
    const std::uint64_t bytes = layout.getTypeStoreSize(Access::type_of(instruction));
    if (!size || (offset.ule(*size) && bytes <= *size - offset.getZExtValue())) continue;

    // Weak, so that nothing is assumed of its size.
    Type* empty = ArrayType::get(Type::getInt8Ty(module.getContext()), 0);
    *pointer = module.getOrInsertGlobal(nowhere_name, empty, [&] {
      return new GlobalVariable(module, empty, /*isConstant=*/false, GlobalValue::WeakAnyLinkage,
                                Constant::getNullValue(empty), nowhere_name);
    });
  }
}

}  // namespace anymetal
