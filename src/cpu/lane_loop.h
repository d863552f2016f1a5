#pragma once

#include "cpu/lanes.h"

namespace anymetal::cpu {

/// Stack space for one vector at a time, shared by all the lane loops of a function.
class Temporaries {
 public:
  explicit Temporaries(llvm::Function& function) : function_(function) {}

  llvm::Value* at(unsigned index);
  /// Where stray accesses go.
  llvm::Value* sink();

 private:
  llvm::Value* allocate(unsigned elements);

  llvm::Value* sink_ = nullptr;
  llvm::Function& function_;
  llvm::SmallVector<llvm::Value*> slots_;
};

/// A scalar loop over the active lanes, of which there must be one: the path for atomics, and for
/// the accesses that fail their test. It is small, and keeps every vector register as it was.
class LaneLoop {
 public:
  /// Opens the loop at the end of the builder's block, and leaves the builder in its body.
  LaneLoop(llvm::IRBuilderBase& builder, Lanes& lanes, Temporaries& temporaries, llvm::Value* mask);

  /// The current lane of a value.
  llvm::Value* read(llvm::Value* value);
  /// Sets the current lane of a result.
  void yield(llvm::Value* value);
  /// Closes the loop, and returns a vector for each `yield`.
  llvm::SmallVector<llvm::Value*> close();

 private:
  llvm::Value* lane_of(llvm::Value* temporary, llvm::Type* type);

  llvm::IRBuilderBase& builder_;
  Lanes& lanes_;
  Temporaries& temporaries_;
  unsigned temporaries_in_use_ = 0;
  llvm::BranchInst* entrance_;
  llvm::PHINode* remaining_;
  llvm::Value* lane_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> values_;
  llvm::SmallVector<std::pair<llvm::Value*, llvm::Type*>> results_;
};

}  // namespace anymetal::cpu
