// Tells LLVM which accesses cannot touch the same memory, and which loads can never change.
//
// MSL promises that buffers do not overlap, and MLX breaks the promise, so each launch checks it
// and picks its code by the answer. The tags are LLVM's type tags, with one "type" for each memory.
// Unlike `noalias`, they claim nothing about barriers, across which other threads write.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {

using namespace llvm;

void tag_distinct_memories(Kernel& kernel) {
  const KernelRequest& request = kernel.request;
  const auto is_inline = [&](const Value* memory) {
    const auto* argument = dyn_cast<Argument>(memory);
    if (!argument || argument->getArgNo() == 0) return argument != nullptr;
    const Parameter& parameter = request.kernel.parameters[argument->getArgNo() - 1];
    return parameter.kind == Parameter::Kind::buffer &&
           kernel.layout.inline_bytes[parameter.index] != 0;
  };
  const auto is_buffer = [&](const Value* memory) {
    const auto* argument = dyn_cast<Argument>(memory);
    return argument && !is_inline(memory) &&
           request.kernel.parameters[argument->getArgNo() - 1].kind == Parameter::Kind::buffer;
  };
  // Buffers that may overlap count as one memory, which goes by the entry function's name.
  const auto canonical = [&](const Value* memory) -> const Value* {
    return is_buffer(memory) && !request.specialization.disjoint ? kernel.entry : memory;
  };

  SmallVector<std::pair<Instruction*, const Value*>> accesses;
  SmallPtrSet<const Value*, 8> written;
  bool writes_anywhere = false;
  for (Instruction& instruction : instructions(*kernel.entry)) {
    const Use* pointer = Access::pointer_of(instruction);
    if (auto* copy = dyn_cast<MemIntrinsic>(&instruction)) pointer = &copy->getRawDestUse();
    if (!pointer) continue;
    SmallVector<const Value*> memories;
    getUnderlyingObjects(pointer->get(), memories, nullptr, /*MaxLookup=*/0);
    const bool is_known = all_of(memories, IsaPred<Argument, AllocaInst, GlobalVariable>);
    // The tags of an earlier run belong to another numbering.
    instruction.setMetadata(LLVMContext::MD_tbaa, nullptr);
    if (is_known && memories.size() == 1 && !isa<MemIntrinsic>(instruction)) {
      accesses.emplace_back(&instruction, memories[0]);
    }
    if (!isa<LoadInst>(instruction)) {
      writes_anywhere |= !is_known;
      for (const Value* memory : memories) written.insert(canonical(memory));
    }
  }

  MDBuilder metadata(kernel.context());
  MDNode* root = metadata.createTBAARoot("memories");
  DenseMap<const Value*, MDNode*> tags;
  for (const auto& [access, memory] : accesses) {
    MDNode*& tag = tags[canonical(memory)];
    if (!tag) {
      MDNode* type =
          metadata.createTBAAScalarTypeNode("memory " + std::to_string(tags.size()), root);
      tag = metadata.createTBAAStructTagNode(type, type, 0);
    }
    access->setMetadata(LLVMContext::MD_tbaa, tag);

    const bool is_read_only =
        is_buffer(memory) && !writes_anywhere && !written.contains(canonical(memory));
    const auto* load = dyn_cast<LoadInst>(access);
    if (load && load->isSimple() && (is_read_only || is_inline(memory))) {
      access->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(kernel.context(), {}));
    }
  }
}

}  // namespace anymetal
