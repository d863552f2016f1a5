#include "compiler/uniformity.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/intrinsics.h"

namespace anymetal {

using namespace llvm;

Uniformity::Uniformity(Function& function) {
  for (const Instruction& instruction : instructions(function)) {
    const Op op = op_of(&instruction);
    const bool has_value_per_lane = isa<AllocaInst>(instruction) || op == Op::lane ||
                                    op == Op::scan_int || op == Op::scan_float;
    // Lanes that read at different moments can see different values.
    const bool is_racing_read = !isa<StoreInst, FenceInst>(instruction) &&
                                (instruction.isAtomic() || instruction.isVolatile());
    if (has_value_per_lane || is_racing_read) mark_varying(instruction);
  }
}

/// Called when one of the user's operands has become varying.
bool Uniformity::becomes_varying(const Instruction& user) const {
  switch (op_of(&user)) {
    case Op::any:
    case Op::ballot:
    case Op::reduce_int:
    case Op::reduce_float:
      return false;
    case Op::shuffle:
      return is_varying(user.getOperand(0)) && is_varying(user.getOperand(1));
    case Op::address:
      return any_of(user.operands(), [&](const Use& operand) {
        return operand.getOperandNo() != Access::active_operand && is_varying(operand);
      });
    default:
      return true;
  }
}

bool Uniformity::mark_varying(const Value& value) {
  if (!varying_.insert(&value).second) return false;
  SmallVector<const Value*> pending{&value};
  while (!pending.empty()) {
    for (const User* user : pending.pop_back_val()->users()) {
      if (becomes_varying(*cast<Instruction>(user)) && varying_.insert(user).second) {
        pending.push_back(user);
      }
    }
  }
  return true;
}

}  // namespace anymetal
