// Turns private variables and the entries of constant tables into values, as LLVM would, except
// that a fault in the kernel must survive to meet the guards. Left alone, LLVM deletes a stray
// access, and with it the code around.
//
//   a[4] of float a[4]     =>  an access to an empty global
//   table[2]               =>  its value; LLVM is told nothing of the table, so table[9] stays
//   an unset variable      =>  zero
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/intrinsics.h"
#include "compiler/passes.h"

namespace anymetal {
namespace {

using namespace llvm;

/// A pointer as a constant distance from some other.
struct Place {
  Place(Value* pointer, const DataLayout& layout)
      : base(pointer->stripAndAccumulateConstantOffsets(layout, offset,
                                                        /*AllowNonInbounds=*/true)) {}

  bool is_inside(std::uint64_t size, std::uint64_t bytes) const {
    return offset.ule(size) && bytes <= size - offset.getZExtValue();
  }

  APInt offset{64, 0};
  Value* base;
};

std::optional<TypeSize> private_size(const Value* pointer) {
  const auto* variable = dyn_cast<AllocaInst>(pointer);
  return variable ? variable->getAllocationSize(variable->getDataLayout()) : std::nullopt;
}

bool leaves_private_variable(Value* pointer, std::uint64_t bytes, const DataLayout& layout) {
  const Place place(pointer, layout);
  const auto size = private_size(place.base);
  return size && !place.is_inside(*size, bytes);
}

/// Only some of their pieces may be stray.
void split_stray_copies(Function& function) {
  const DataLayout& layout = function.getDataLayout();
  expand_memory_copies(function, [&](const MemIntrinsic& copy) {
    const auto* length = dyn_cast<ConstantInt>(copy.getLength());
    return length && any_of(copy.args(), [&](Value* side) {
             return side->getType()->isPointerTy() &&
                    leaves_private_variable(side, length->getZExtValue(), layout);
           });
  });
}

Constant* nowhere(Module& module) {
  // Weak, so that nothing is assumed of its size.
  Type* empty = ArrayType::get(Type::getInt8Ty(module.getContext()), 0);
  return module.getOrInsertGlobal(nowhere_name, empty, [&] {
    return new GlobalVariable(module, empty, /*isConstant=*/false, GlobalValue::WeakAnyLinkage,
                              Constant::getNullValue(empty), nowhere_name);
  });
}

/// InstCombine takes any index into an array of one element for zero, but not an offset in bytes.
void keep_index_into_single_element(GetElementPtrInst& element) {
  const auto size = private_size(element.getPointerOperand());
  if (!size || *size == 1 || element.hasAllConstantIndices()) return;
  const DataLayout& layout = element.getDataLayout();
  if (layout.getTypeAllocSize(element.getResultElementType()) != *size) return;
  IRBuilder<> builder(&element);
  element.replaceAllUsesWith(builder.CreatePtrAdd(element.getPointerOperand(),
                                                  emitGEPOffset(&builder, layout, &element, true)));
}

void expose_stray_private_accesses(Function& function) {
  const DataLayout& layout = function.getDataLayout();
  split_stray_copies(function);
  for (Instruction& instruction : instructions(function)) {
    if (auto* element = dyn_cast<GetElementPtrInst>(&instruction)) {
      keep_index_into_single_element(*element);
    } else if (Use* pointer = Access::pointer_of(instruction)) {
      const std::uint64_t bytes = layout.getTypeStoreSize(Access::type_of(instruction));
      if (leaves_private_variable(*pointer, bytes, layout)) {
        *pointer = nowhere(*function.getParent());
      }
    }
  }
}

Constant* table_entry(LoadInst& load) {
  const DataLayout& layout = load.getDataLayout();
  const Place place(load.getPointerOperand(), layout);
  auto* table = dyn_cast<GlobalVariable>(place.base);
  if (!table || !table->isExternallyInitialized()) return nullptr;
  const bool is_inside = place.is_inside(layout.getTypeAllocSize(table->getValueType()),
                                         layout.getTypeStoreSize(load.getType()));
  if (!is_inside) return nullptr;
  return ConstantFoldLoadFromConst(table->getInitializer(), load.getType(), place.offset, layout);
}

void fold_table_reads(Function& function) {
  SmallVector<WeakVH> loads;
  for (Instruction& instruction : instructions(function)) {
    if (isa<LoadInst>(instruction)) loads.emplace_back(&instruction);
  }
  // In order, and simplifying on the way, since one entry can be the index of the next.
  for (Value* remaining : loads) {
    auto* load = cast_or_null<LoadInst>(remaining);
    if (Constant* entry = load ? table_entry(*load) : nullptr) {
      replaceAndRecursivelySimplify(load, entry);
    }
  }
}

}  // namespace

void hide_tables(Module& module, bool hidden) {
  for (GlobalVariable& variable : module.globals()) {
    if (variable.isConstant() && variable.hasInitializer() &&
        variable.getValueType()->isAggregateType() &&
        !variable.getInitializer()->needsRelocation()) {
      variable.setExternallyInitialized(hidden);
    }
  }
}

void define_undefined_values(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    if (isa<ShuffleVectorInst, InsertElementInst, InsertValueInst>(instruction)) continue;
    for (Use& operand : instruction.operands()) {
      if (isa<UndefValue>(operand) && operand->getType()->isIntOrPtrTy()) {
        operand = Constant::getNullValue(operand->getType());
      }
    }
  }
}

void promote_to_values(Function& function, PassRunner& passes) {
  expose_stray_private_accesses(function);
  passes.run(function, "sroa<modify-cfg>");
  define_undefined_values(function);
  fold_table_reads(function);
}

}  // namespace anymetal
