#include "compiler/intrinsics.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <array>

#include "anymetal/reflection.h"

namespace anymetal {
namespace {

using namespace llvm;

/// In the order of `Op`.
constexpr std::array<StringLiteral, 27> names{
    "",
    "__am_on_gpu",
    "__am_fast_math",
    "__am_constant_defined",
    "__am_lane",
    "__am_.simdgroup",
    "__am_.group",
    "__am_.arena",
    "__am_.frame",
    "__am_.never",
    "__am_.address",
    "__am_.any",
    "__am_threadgroup_barrier",
    "__am_simdgroup_barrier",
    "__am_ballot",
    "__am_shuffle",
    "__am_reduce_int",
    "__am_reduce_float",
    "__am_scan_int",
    "__am_scan_float",
    "__am_approx_exp2",
    "__am_approx_log2",
    "__am_approx_sin",
    "__am_approx_cos",
    "__am_approx_reciprocal",
    "__am_approx_sqrt",
    "__am_approx_rsqrt",
};
static_assert(names.size() == static_cast<std::size_t>(Op::approx_rsqrt) + 1);

Type* result_type(IRBuilderBase& builder, Op op) {
  if (op == Op::arena || op == Op::frame || op == Op::address) return builder.getPtrTy();
  if (op == Op::never || op == Op::any) return builder.getInt1Ty();
  if (op == Op::threadgroup_barrier) return builder.getVoidTy();
  return builder.getInt32Ty();
}

}  // namespace

Op op_of(const Value* value) {
  if (const auto* call = dyn_cast<CallInst>(value)) value = call->getCalledOperand();
  const auto* function = dyn_cast<Function>(value);
  if (!function || !function->getName().starts_with("__am_")) return Op::none;
  const auto* found = find(names, function->getName());
  return found == names.end() ? Op::none : static_cast<Op>(found - names.begin());
}

void set_intrinsic_attributes(Function& declaration) {
  const Op op = op_of(&declaration);
  declaration.setAttributes({});
  declaration.setDoesNotThrow();
  declaration.setWillReturn();
  if (is_collective(op) || op == Op::any) declaration.setConvergent();
  if (op == Op::threadgroup_barrier || op == Op::simdgroup_barrier) return;

  if (is_collective(op) || op == Op::any || op == Op::never || op == Op::address) {
    // These mean something different at each place, so they must not be moved or merged.
    declaration.setOnlyAccessesInaccessibleMemory();
  } else {
    declaration.setDoesNotAccessMemory();
    declaration.setSpeculatable();
  }
  if (op == Op::arena) {
    declaration.addRetAttr(Attribute::getWithAlignment(declaration.getContext(), Align(64)));
  }
  if (op == Op::lane) declaration.addRangeRetAttr({APInt(32, 0), APInt(32, simd_width)});
}

CallInst* create(IRBuilderBase& builder, Op op, ArrayRef<Value*> operands) {
  Module& module = *builder.GetInsertBlock()->getModule();
  const StringRef name = names[static_cast<std::size_t>(op)];
  Function* declaration = module.getFunction(name);
  if (!declaration) {
    const auto types = map_to_vector(operands, [](Value* operand) { return operand->getType(); });
    declaration = Function::Create(FunctionType::get(result_type(builder, op), types, false),
                                   GlobalValue::ExternalLinkage, name, module);
    set_intrinsic_attributes(*declaration);
  }
  return builder.CreateCall(declaration, operands);
}

SmallVector<CallInst*> calls_of(Function& function, Op op) {
  SmallVector<CallInst*> calls;
  const Function* declaration =
      function.getParent()->getFunction(names[static_cast<std::size_t>(op)]);
  if (!declaration || declaration->use_empty()) return calls;
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call && call->getCalledOperand() == declaration) calls.push_back(call);
  }
  return calls;
}

void lower_calls(Function& function, Op op, function_ref<Value*(IRBuilder<>&, CallInst&)> lower) {
  for (CallInst* call : calls_of(function, op)) {
    IRBuilder<> builder(call);
    if (Value* result = lower(builder, *call)) call->replaceAllUsesWith(result);
    call->eraseFromParent();
  }
}

void rewrite_each(Function& function, function_ref<Value*(IRBuilder<>&, Instruction&)> rewrite) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    IRBuilder<> builder(&instruction);
    if (Value* replacement = rewrite(builder, instruction)) {
      instruction.replaceAllUsesWith(replacement);
      instruction.eraseFromParent();
    }
  }
}

std::optional<Access> Access::of(Instruction& instruction) {
  const Use* pointer = pointer_of(instruction);
  if (!pointer || op_of(pointer->get()) != Op::address) return {};
  return Access(instruction);
}

std::vector<Access> Access::all_in(Function& function) {
  std::vector<Access> accesses;
  for (Instruction& instruction : instructions(function)) {
    if (const auto access = of(instruction)) accesses.push_back(*access);
  }
  return accesses;
}

Use* Access::pointer_of(Instruction& instruction) {
  if (isa<StoreInst>(instruction)) return &instruction.getOperandUse(1);
  if (isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    return &instruction.getOperandUse(0);
  }
  return nullptr;
}

Type* Access::type_of(const Instruction& instruction) {
  if (isa<LoadInst, StoreInst>(instruction)) return getLoadStoreType(&instruction);
  return instruction.getOperand(1)->getType();
}

Align Access::alignment() const {
  if (const auto* update = dyn_cast<AtomicRMWInst>(instruction_)) return update->getAlign();
  if (const auto* exchange = dyn_cast<AtomicCmpXchgInst>(instruction_)) return exchange->getAlign();
  return getLoadStoreAlignment(instruction_);
}

}  // namespace anymetal
