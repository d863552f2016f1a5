// Merges neighbouring scalar accesses into vectors of up to 16 bytes, before they get their guards.
//
// A merged access is tested as a whole, so it must never straddle the end of a buffer. Accesses to
// a buffer that is not made of whole vectors claim only their own alignment, and so stay apart.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

#include "cuda/passes.h"

namespace anymetal::cuda {
namespace {

using namespace llvm;

/// LLVM 22's vectoriser takes `p[i]` and `((float4*)p)[i]` for one address. It compares only
/// elements of the same pointer, so each type gets a copy of its own.
void separate_element_types(Function& function) {
  DenseMap<std::pair<Value*, Type*>, Instruction*> copies;
  for (Instruction& instruction : instructions(function)) {
    auto* element = dyn_cast<GetElementPtrInst>(&instruction);
    if (!element || element->hasAllConstantIndices()) continue;
    Value* pointer = element->getPointerOperand();
    Instruction*& copy = copies[{pointer, element->getSourceElementType()}];
    if (!copy) {
      auto* definition = dyn_cast<Instruction>(pointer);
      IRBuilder<> builder(function.getContext());
      const auto place = definition ? definition->getInsertionPointAfterDef() : std::nullopt;
      copy =
          GetElementPtrInst::CreateInBounds(builder.getInt8Ty(), pointer, builder.getInt64(0), "",
                                            place.value_or(function.getEntryBlock().begin()));
    }
    element->setOperand(0, copy);
  }
}

}  // namespace

void merge_accesses(Kernel& kernel, PassRunner& passes) {
  const auto is_ragged = [](const Value* memory) {
    const auto* buffer = dyn_cast<Argument>(memory);
    return buffer && buffer->getParamAlign().valueOrOne() < vector_bytes;
  };

  passes.run(*kernel.entry, "infer-alignment");
  for (Instruction& instruction : instructions(*kernel.entry)) {
    if (!isa<LoadInst, StoreInst>(instruction) || instruction.isAtomic()) continue;
    SmallVector<const Value*> memories;
    getUnderlyingObjects(getLoadStorePointerOperand(&instruction), memories, nullptr,
                         /*MaxLookup=*/0);
    if (none_of(memories, is_ragged)) continue;
    // Also for a pair of floats that the optimiser moves as one 64-bit integer.
    const std::uint64_t bytes =
        instruction.getDataLayout().getTypeStoreSize(getLoadStoreType(&instruction));
    setLoadStoreAlignment(&instruction, commonAlignment(getLoadStoreAlignment(&instruction),
                                                        std::min<std::uint64_t>(bytes, 4)));
  }
  separate_element_types(*kernel.entry);
  passes.run(*kernel.entry, "load-store-vectorizer");
}

}  // namespace anymetal::cuda
