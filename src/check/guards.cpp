// Ties every access to the memory that its pointer came from.
//
//   load (gep (gep buffer, i), j)   =>   load address(buffer, 4 * i + 4 * j, size of buffer, ...)
//
// An access that is provably inside its memory is marked so. The devices test the others, each in
// the way that is cheapest there. A pointer that was loaded, or made from an integer, has no known
// origin, and may reach any memory whose address the kernel has let out.
#include "check/guards.h"

#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

#include "check/memories.h"
#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

void note_use(const Memory& memory, bool writes, KernelFacts& facts) {
  if (!memory.parameter) return;
  const std::uint32_t bit = 1U << memory.parameter->index;
  const bool is_buffer = memory.parameter->kind == Parameter::Kind::buffer;
  (is_buffer ? facts.used_buffers : facts.used_threadgroup_memory) |= bit;
  if (is_buffer && writes && memory.is_writable) facts.written_buffers |= bit;
}

class Guard {
 public:
  explicit Guard(Kernel& kernel)
      : kernel_(kernel), memories_(locate_memories(kernel)), tracer_(kernel, memories_) {
    for (const auto& [root, memory] : memories_) {
      if (isa<GlobalValue>(root) || PointerMayBeCaptured(root, true, UINT_MAX)) {
        escaped_.push_back(&memory);
      }
    }
  }

  void run(PassRunner& passes) {
    SmallVector<Instruction*> accesses;
    for (Instruction& instruction : instructions(*kernel_.entry)) {
      const Use* pointer = Access::pointer_of(instruction);
      if (pointer && getUnderlyingObject(pointer->get(), 0) != kernel_.entry->getArg(0)) {
        accesses.push_back(&instruction);
      }
    }
    for (Instruction* access : accesses) rewrite(*access);

    for (const auto& [root, memory] : memories_) {
      if (root == memory.base) continue;
      root->replaceAllUsesWith(memory.base);
      if (auto* variable = dyn_cast<GlobalVariable>(root)) variable->eraseFromParent();
    }
    passes.run(*kernel_.entry, "adce");
    if (kernel_.request.guards) drop_provable_checks(passes);
  }

 private:
  void rewrite(Instruction& access) {
    Use& pointer = *Access::pointer_of(access);
    const bool writes = !isa<LoadInst>(access);
    const auto sources = tracer_.sources_of(pointer);
    const Origin origin = sources.empty() ? look_up(access, writes) : tracer_.origin_of(pointer);

    std::uint64_t least_size = sources.empty() ? 0 : UINT64_MAX;
    for (const Memory* memory : sources) {
      note_use(*memory, writes, kernel_.facts);
      least_size = std::min(least_size, writes && !memory->is_writable ? 0 : memory->least_size);
    }

    IRBuilder<> builder(&access);
    Value* size = writes ? origin.writable_size : origin.size;
    // With guards off too, an access that can only be stray is not made.
    const bool checked = kernel_.request.guards || size == builder.getInt64(0);
    pointer = create(builder, Op::address,
                     {origin.base, origin.offset, size, origin.object, builder.getInt1(checked),
                      builder.getTrue()});
    if (least_size > 0) least_sizes_[&access] = least_size;
  }

  /// The origin of an untraceable pointer is its own few bytes, if some escaped memory holds them.
  Origin look_up(Instruction& access, bool writes) {
    IRBuilder<> builder(&access);
    Value* pointer = Access::pointer_of(access)->get();
    const std::uint64_t bytes = access.getDataLayout().getTypeStoreSize(Access::type_of(access));
    Value* is_inside = builder.getInt1(!kernel_.request.guards);
    for (const Memory* memory : escaped_) {
      if (writes && !memory->is_writable) continue;
      // A buffer declared const stays unwritten, or read-only arrays could not be bound to it.
      if (writes && memory->parameter && !memory->parameter->is_writable) continue;
      note_use(*memory, writes, kernel_.facts);
      Value* offset = builder.CreatePtrDiff(builder.getInt8Ty(), pointer, memory->base);
      is_inside =
          builder.CreateOr(create_bounds_test(builder, offset, bytes, memory->size), is_inside);
    }
    Value* size = builder.CreateSelect(is_inside, builder.getInt64(bytes), builder.getInt64(0));
    return {pointer, builder.getInt64(0), size, size,
            tracer_.object_named("its memory, through a stored or computed pointer")};
  }

  /// The no-overflow flags go for good, since a faulty kernel is just where they lie: with them,
  /// a guard could test an index that has wrapped, and the access use one that has not.
  void drop_provable_checks(PassRunner& passes) {
    Function& entry = *kernel_.entry;
    for (Instruction& instruction : instructions(entry)) instruction.dropPoisonGeneratingFlags();

    auto& evolution = passes.analysis<ScalarEvolutionAnalysis>(entry);
    auto& ranges = passes.analysis<LazyValueAnalysis>(entry);
    for (const Access access : Access::all_in(entry)) {
      const std::uint64_t size = least_sizes_.lookup(&access.instruction());
      if (size < access.bytes()) continue;
      const auto fits = [&](const ConstantRange& range) {
        return range.getUnsignedMax().ule(size - access.bytes());
      };
      if (fits(evolution.getUnsignedRange(evolution.getSCEV(access.offset()))) ||
          fits(ranges.getConstantRange(access.offset(), &access.instruction(),
                                       /*UndefAllowed=*/false))) {
        access.drop_check();
      }
    }
    passes.forget();
  }

  Kernel& kernel_;
  Memories memories_;
  OriginTracer tracer_;
  SmallVector<const Memory*> escaped_;
  DenseMap<const Instruction*, std::uint64_t> least_sizes_;
};

}  // namespace

Value* create_bounds_test(IRBuilderBase& builder, Value* offset, std::uint64_t bytes, Value* size) {
  Value* starts = builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, size,
                                                ConstantInt::get(size->getType(), bytes - 1));
  return builder.CreateICmpULT(offset, starts);
}

void guard_memory(Kernel& kernel, PassRunner& passes) {
  define_undefined_values(*kernel.entry);
  Guard(kernel).run(passes);
  checkpoint(kernel.module(), "guarding");
}

}  // namespace anymetal
