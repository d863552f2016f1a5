// Merges neighbouring scalar accesses into vectors of up to 16 bytes, before they get their guards.
//
// A merged access is tested as a whole, so it must never straddle the end of a buffer. Accesses to
// a buffer that is not made of whole vectors claim only their own alignment, and so stay apart.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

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

/// A vector with gaps becomes a masked access, which would get no guard.
void unmask(IntrinsicInst& access) {
  const bool is_load = access.getIntrinsicID() == Intrinsic::masked_load;
  const unsigned pointer_index = is_load ? 0 : 1;
  Value* pointer = access.getArgOperand(pointer_index);
  const Align alignment = access.getParamAlign(pointer_index).valueOrOne();
  const auto* mask = cast<Constant>(access.getArgOperand(pointer_index + 1));
  auto* type = cast<FixedVectorType>(is_load ? access.getType() : access.getOperand(0)->getType());
  const auto is_used = [&](unsigned i) { return mask->getAggregateElement(i)->isOneValue(); };
  const std::uint64_t bytes = access.getDataLayout().getTypeStoreSize(type->getElementType());

  // Reading a gap does no harm, unless it lies past the end of a variable.
  const auto* buffer = dyn_cast<Argument>(getUnderlyingObject(pointer, 0));
  const bool is_in_whole_vectors = buffer && buffer->getDereferenceableBytes() == 0 &&
                                   alignment >= bytes * type->getNumElements();
  IRBuilder<> builder(&access);
  const auto like_access = [&](Instruction* part) {
    part->copyMetadata(access);
    return part;
  };
  Value* result = Constant::getNullValue(type);
  if (is_load && (is_in_whole_vectors || is_used(type->getNumElements() - 1))) {
    result = like_access(builder.CreateAlignedLoad(type, pointer, alignment));
  } else {
    for (const unsigned i : make_filter_range(seq(type->getNumElements()), is_used)) {
      Value* place = builder.CreatePtrAdd(pointer, builder.getInt64(i * bytes));
      const Align aligned = commonAlignment(alignment, i * bytes);
      if (is_load) {
        Value* part =
            like_access(builder.CreateAlignedLoad(type->getElementType(), place, aligned));
        result = builder.CreateInsertElement(result, part, i);
      } else {
        Value* part = builder.CreateExtractElement(access.getOperand(0), i);
        like_access(builder.CreateAlignedStore(part, place, aligned));
      }
    }
  }
  if (is_load) access.replaceAllUsesWith(result);
  access.eraseFromParent();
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
  for (Instruction& instruction : make_early_inc_range(instructions(*kernel.entry))) {
    auto* call = dyn_cast<IntrinsicInst>(&instruction);
    if (call &&
        is_contained({Intrinsic::masked_load, Intrinsic::masked_store}, call->getIntrinsicID())) {
      unmask(*call);
    }
  }
}

}  // namespace anymetal::cuda
