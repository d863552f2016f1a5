#pragma once

#include <vector>

#include "compiler/intrinsics.h"
#include "cpu/lanes.h"

namespace llvm {
class ScalarEvolution;
}

namespace anymetal::cpu {

/// Loads, or stores, of one type a few bytes apart, such as the components of a float4. They share
/// one bounds test, and across lanes they fill the gaps in each other's strides.
struct AccessGroup {
  llvm::SmallVector<Access, 4> members;
  /// Bytes from the first member's offset.
  llvm::SmallVector<std::int64_t, 4> deltas;

  const Access& first() const { return members.front(); }
  /// Loads all happen at the first of them, and stores at the last.
  llvm::Instruction& position() const {
    return (first().writes() ? members.back() : members.front()).instruction();
  }
};

/// Puts each access of a function into one group.
std::vector<AccessGroup> group_accesses(llvm::Function& function, Lanes& lanes,
                                        llvm::ScalarEvolution& evolution);

}  // namespace anymetal::cpu
