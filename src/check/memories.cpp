#include "check/memories.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ReplaceConstant.h>

#include "base/text.h"
#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

/// CUDA's limit for one thread.
constexpr std::uint64_t max_private_bytes = 512 << 10;

constexpr std::array origin_fields{&Origin::offset, &Origin::base, &Origin::size,
                                   &Origin::writable_size, &Origin::object};

Memory locate_parameter(Kernel& kernel, IRBuilderBase& builder, std::size_t position) {
  const Parameter& parameter = kernel.request.kernel.parameters[position];
  const std::size_t slot = kernel.layout.slots[position];
  const bool is_buffer = parameter.kind == Parameter::Kind::buffer;
  Memory memory{
      .size = kernel.read_launch(builder, builder.getInt64Ty(), slot + offsetof(Slot, size)),
      .least_size = parameter.is_reference ? parameter.type.size : 0,
      .parameter = &parameter,
      .name = concat(is_buffer ? "buffer " : "threadgroup memory ", parameter.index, " ('",
                     parameter.name, "')"),
  };
  if (kernel.request.specialization.is_compact) {
    memory.size = builder.CreateZExt(
        kernel.read_launch(builder, builder.getInt32Ty(), slot + offsetof(Slot, size)),
        builder.getInt64Ty());
  }
  if (!is_buffer) {
    // The mask only shows LLVM the alignment.
    Value* offset = builder.CreateAnd(kernel.read_launch(builder, builder.getInt64Ty(), slot),
                                      0U - vector_bytes);
    memory.base = builder.CreatePtrAdd(create(builder, Op::arena), offset);
  } else if (const std::uint32_t offset = kernel.layout.inline_bytes[parameter.index]) {
    memory.base = builder.CreatePtrAdd(kernel.entry->getArg(0), builder.getInt64(offset));
    memory.is_writable = false;
  } else {
    memory.base = kernel.read_launch_pointer(
        builder, slot, kernel.entry->getParamAlign(1 + position).valueOrOne());
  }
  return memory;
}

Memory of_fixed_size(IRBuilderBase& builder, Value* base, std::uint64_t size, std::string name) {
  return {
      .base = base, .size = builder.getInt64(size), .least_size = size, .name = std::move(name)};
}

Memory locate_variable(Kernel& kernel, IRBuilderBase& builder, GlobalVariable& variable) {
  const std::uint64_t size = variable.getDataLayout().getTypeAllocSize(variable.getValueType());
  if (variable.getName() == nowhere_name) {
    return of_fixed_size(builder, create(builder, Op::arena), 0, "a private array");
  }
  if (variable.getSection() != threadgroup_section) {
    Memory memory =
        of_fixed_size(builder, &variable, size, concat("constant '", source_name(variable), "'"));
    memory.is_writable = false;
    return memory;
  }
  // Kernels cast threadgroup arrays to wider types freely, and the CPU likes whole cache lines.
  const std::uint64_t offset =
      alignTo(kernel.facts.threadgroup_bytes, size >= 256 ? 64 : vector_bytes);
  kernel.facts.threadgroup_bytes = offset + size;
  return of_fixed_size(builder,
                       builder.CreatePtrAdd(create(builder, Op::arena), builder.getInt64(offset)),
                       size, concat("threadgroup variable '", source_name(variable), "'"));
}

}  // namespace

Memories locate_memories(Kernel& kernel) {
  Function& entry = *kernel.entry;
  const auto globals =
      map_to_vector(kernel.module().globals(), [](auto& g) -> Constant* { return &g; });
  convertUsersOfConstantsToInstructions(globals);

  Memories memories;
  IRBuilder<> builder(&*entry.getEntryBlock().begin());
  for (Argument& pointer : drop_begin(entry.args())) {
    if (!pointer.use_empty()) {
      memories[&pointer] = locate_parameter(kernel, builder, pointer.getArgNo() - 1);
    }
  }
  for (GlobalVariable& variable : kernel.module().globals()) {
    memories[&variable] = locate_variable(kernel, builder, variable);
  }

  std::uint64_t private_bytes = 0;
  for (Instruction& instruction : make_early_inc_range(entry.getEntryBlock())) {
    auto* variable = dyn_cast<AllocaInst>(&instruction);
    if (!variable) continue;
    // To the very top, where any access's operands can name it.
    if (variable != &entry.getEntryBlock().front()) {
      variable->moveBefore(entry.getEntryBlock().begin());
    }
    const std::uint64_t size =
        variable->getAllocationSize(entry.getDataLayout()).value_or(TypeSize::getZero());
    memories[variable] = of_fixed_size(builder, variable, size, "a private array");
    private_bytes = SaturatingAdd(private_bytes, size);
  }
  if (private_bytes > max_private_bytes) {
    kernel.fail(concat("each thread needs ", private_bytes,
                       " bytes of private memory, and the limit is ", max_private_bytes));
  }
  return memories;
}

SmallVector<const Memory*> OriginTracer::sources_of(Value* pointer) const {
  SmallSetVector<Value*, 8> pointers;
  pointers.insert(pointer);
  SmallVector<const Memory*> sources;
  for (std::size_t next = 0; next < pointers.size(); ++next) {
    Value* value = pointers[next];
    if (const auto* memory = memories_.find(value); memory != memories_.end()) {
      sources.push_back(&memory->second);
    } else if (auto* phi = dyn_cast<PHINode>(value)) {
      pointers.insert_range(phi->incoming_values());
    } else if (auto* select = dyn_cast<SelectInst>(value)) {
      pointers.insert_range(drop_begin(select->operands()));
    } else if (isa<GetElementPtrInst, FreezeInst>(value)) {
      pointers.insert(cast<Instruction>(value)->getOperand(0));
    } else if (isa<ConstantPointerNull>(value)) {
      static const Memory null_memory;
      sources.push_back(&null_memory);
    } else if (!isa<UndefValue>(value)) {
      return {};
    }
  }
  return sources;
}

ConstantInt* OriginTracer::object_named(const std::string& name) {
  std::vector<std::string>& names = kernel_.facts.objects;
  std::size_t number = find(names, name) - names.begin();
  if (number == FaultRecord::max_objects) {
    names[--number] = "its memory";
  } else if (number == names.size()) {
    names.push_back(name);
  }
  return ConstantInt::get(Type::getInt32Ty(kernel_.context()), number);
}

Origin OriginTracer::start_of(const Memory& memory) {
  IRBuilder<> builder(kernel_.context());
  Value* zero = builder.getInt64(0);
  if (!memory.base) {
    return {ConstantPointerNull::get(builder.getPtrTy()), zero, zero, zero,
            object_named("its memory, through a null pointer")};
  }
  return {memory.base, zero, memory.size, memory.is_writable ? memory.size : zero,
          object_named(memory.name)};
}

Origin OriginTracer::origin_of(Value* pointer) {
  if (const auto known = origins_.find(pointer); known != origins_.end()) return known->second;
  if (const auto* memory = memories_.find(pointer); memory != memories_.end()) {
    return start_of(memory->second);
  }
  auto* instruction = dyn_cast<Instruction>(pointer);
  if (!instruction) return start_of({});
  if (isa<PHINode, SelectInst>(instruction)) return trace_choice(*instruction);

  Origin origin = origin_of(instruction->getOperand(0));
  // Tracing a loop's phi may have come round to this very pointer.
  if (const auto known = origins_.find(pointer); known != origins_.end()) return known->second;
  if (isa<GetElementPtrInst>(instruction)) {
    IRBuilder<> builder(instruction);
    Value* step =
        emitGEPOffset(&builder, instruction->getDataLayout(), instruction, /*NoAssumptions=*/true);
    const auto* so_far = dyn_cast<ConstantInt>(origin.offset);
    origin.offset = so_far && so_far->isZero() ? step : builder.CreateAdd(origin.offset, step);
  }
  return origins_[pointer] = origin;
}

Origin OriginTracer::trace_choice(Instruction& choice) {
  // Within one memory, only the offset needs choosing.
  const auto sources = sources_of(&choice);
  Origin origin = start_of(sources.empty() ? Memory() : *sources.front());
  const auto fields =
      ArrayRef(origin_fields).take_front(sources.size() <= 1 ? 1 : origin_fields.size());

  IRBuilder<> builder(&choice);
  if (auto* select = dyn_cast<SelectInst>(&choice)) {
    const Origin chosen = origin_of(select->getTrueValue());
    const Origin other = origin_of(select->getFalseValue());
    for (const auto field : fields) {
      origin.*field = builder.CreateSelect(select->getCondition(), chosen.*field, other.*field);
    }
    return origins_.try_emplace(&choice, origin).first->second;
  }

  auto& phi = cast<PHINode>(choice);
  for (const auto field : fields) origin.*field = builder.CreatePHI((origin.*field)->getType(), 2);
  origins_[&choice] = origin;
  for (const auto [pointer, block] : zip(phi.incoming_values(), phi.blocks())) {
    const Origin incoming = origin_of(pointer);
    for (const auto field : fields) {
      cast<PHINode>(origin.*field)->addIncoming(incoming.*field, block);
    }
  }
  return origin;
}

}  // namespace anymetal
