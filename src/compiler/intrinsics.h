// Calls that stand for what LLVM has no instruction for. Those that MSL code makes are declared in
// msl/include/anymetal/intrinsics.h.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <cstdint>
#include <vector>

namespace anymetal {

enum class Op : std::uint8_t {
  none,

  on_gpu,
  fast_math,
  constant_defined,

  lane,
  simdgroup,  ///< Its index in the threadgroup.
  group,      ///< (axis): the threadgroup's position in the grid.
  arena,      ///< The threadgroup's memory.
  frame,      ///< On the CPU, the simdgroup's own memory.
  never,      ///< False, but not to the optimiser.
  address,    ///< See `Access`.
  any,        ///< (condition): over all 32 lanes, active or not.

  // Collectives. Their last operand says whether the calling lane is active.
  threadgroup_barrier,
  simdgroup_barrier,
  ballot,
  shuffle,
  reduce_int,
  reduce_float,
  scan_int,
  scan_float,

  approx_exp2,
  approx_log2,
  approx_sin,
  approx_cos,
  approx_reciprocal,
  approx_sqrt,
  approx_rsqrt,
};

/// As `__msl::combiner`.
enum class Combiner : std::uint8_t {
  add,
  multiply,
  min,
  max,
  unsigned_min,
  unsigned_max,
  bit_and,
  bit_or,
  bit_xor,
};

constexpr bool is_collective(Op op) {
  return op >= Op::threadgroup_barrier && op <= Op::scan_float;
}

/// The operation that `value` calls, or that it is the declaration of.
Op op_of(const llvm::Value* value);

llvm::CallInst* create(llvm::IRBuilderBase& builder, Op op,
                       llvm::ArrayRef<llvm::Value*> operands = {});

/// The calls of `op` in a function, in layout order.
llvm::SmallVector<llvm::CallInst*> calls_of(llvm::Function& function, Op op);

/// Replaces each call of `op` by what `lower` builds in its place, which is null for a void call.
void lower_calls(llvm::Function& function, Op op,
                 llvm::function_ref<llvm::Value*(llvm::IRBuilder<>&, llvm::CallInst&)> lower);

/// Replaces each instruction for which `rewrite` builds something, and leaves the rest.
void rewrite_each(llvm::Function& function,
                  llvm::function_ref<llvm::Value*(llvm::IRBuilder<>&, llvm::Instruction&)> rewrite);

/// Tells LLVM what it may assume of a declaration that Clang made.
void set_intrinsic_attributes(llvm::Function& declaration);

/// A load, store or atomic whose pointer is an `Op::address` call of its own, which holds the
/// operands below. `guard_memory` puts accesses into this form; each device lowers it.
class Access {
 public:
  static std::optional<Access> of(llvm::Instruction& instruction);
  static std::vector<Access> all_in(llvm::Function& function);

  /// The pointer operand of a load, store or atomic in any form; null for other instructions.
  static llvm::Use* pointer_of(llvm::Instruction& instruction);
  static llvm::Type* type_of(const llvm::Instruction& instruction);

  llvm::Instruction& instruction() const { return *instruction_; }
  llvm::CallInst& address() const {
    return *llvm::cast<llvm::CallInst>(pointer_of(*instruction_)->get());
  }

  enum Operand : std::uint8_t {
    base_operand,
    offset_operand,
    size_operand,
    object_operand,
    checked_operand,
    active_operand,
  };

  llvm::Value* base() const { return address().getArgOperand(base_operand); }
  /// In bytes from the base.
  llvm::Value* offset() const { return address().getArgOperand(offset_operand); }
  /// Of the memory at the base.
  llvm::Value* size() const { return address().getArgOperand(size_operand); }
  /// What a `FaultRecord` calls that memory.
  llvm::Value* object() const { return address().getArgOperand(object_operand); }
  /// False if it is known to be in bounds for active lanes, or if guards are off.
  bool is_checked() const {
    return llvm::cast<llvm::ConstantInt>(address().getArgOperand(checked_operand))->isOne();
  }
  void drop_check() const {
    address().setArgOperand(checked_operand,
                            llvm::ConstantInt::getFalse(instruction_->getContext()));
  }
  llvm::Value* active() const { return address().getArgOperand(active_operand); }

  void restrict_to(llvm::Value* condition) const {
    address().setArgOperand(active_operand,
                            llvm::IRBuilder<>(&address()).CreateLogicalAnd(condition, active()));
  }

  llvm::Type* type() const { return type_of(*instruction_); }
  std::uint64_t bytes() const { return instruction_->getDataLayout().getTypeStoreSize(type()); }
  llvm::Align alignment() const;
  bool writes() const { return !llvm::isa<llvm::LoadInst>(instruction_); }

 private:
  explicit Access(llvm::Instruction& instruction) : instruction_(&instruction) {}

  llvm::Instruction* instruction_;
};

}  // namespace anymetal
