// The memories that a kernel can reach, and which of them each pointer came from.
#pragma once

#include <llvm/ADT/MapVector.h>

#include "compiler/kernel.h"

namespace anymetal {

struct Memory {
  llvm::Value* base = nullptr;
  llvm::Value* size = nullptr;
  /// What every launch is known to give.
  std::uint64_t least_size = 0;
  bool is_writable = true;
  /// Null for variables.
  const Parameter* parameter = nullptr;
  std::string name;
};

/// By the argument or variable that stands for each in the IR.
using Memories = llvm::MapVector<llvm::Value*, Memory>;

/// Finds the memories in use, and builds their addresses and sizes at the start of the entry.
Memories locate_memories(Kernel& kernel);

/// A pointer, as a place in a memory.
struct Origin {
  llvm::Value* base;
  llvm::Value* offset;
  llvm::Value* size;
  /// 0 where the memory is read-only.
  llvm::Value* writable_size;
  llvm::Value* object;
};

/// Carries an `Origin` beside each pointer, through arithmetic, selects and phis.
class OriginTracer {
 public:
  OriginTracer(Kernel& kernel, const Memories& memories) : kernel_(kernel), memories_(memories) {}

  /// The memories that a pointer can have come from; none if it was loaded or made from an integer.
  llvm::SmallVector<const Memory*> sources_of(llvm::Value* pointer) const;

  /// Only for pointers that have sources.
  Origin origin_of(llvm::Value* pointer);

  /// The number by which a `FaultRecord` blames the memory of that name.
  llvm::ConstantInt* object_named(const std::string& name);

 private:
  Origin start_of(const Memory& memory);
  Origin trace_choice(llvm::Instruction& choice);

  Kernel& kernel_;
  const Memories& memories_;
  llvm::DenseMap<llvm::Value*, Origin> origins_;
};

}  // namespace anymetal
