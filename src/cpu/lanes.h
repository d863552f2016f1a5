// The forms in which a varying value is available to widened code.
//
// Each is built on first demand, just before the original instruction, so that it is computed
// wherever the optimiser had put that, and what nobody needs is never built.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/kernel.h"
#include "cpu/shapes.h"

namespace anymetal::cpu {

class Lanes {
 public:
  Lanes(Kernel& kernel, const Uniformity& uniformity)
      : kernel_(kernel), uniformity_(uniformity), shapes_(uniformity) {}

  bool is_uniform(const llvm::Value* value) const { return uniformity_.is_uniform(value); }
  const Shape& shape_of(llvm::Value* value) { return shapes_.of(value); }

  /// All 32 lanes. A uniform value is repeated at the builder's position.
  llvm::Value* vector(llvm::IRBuilderBase& builder, llvm::Value* value);
  /// A mask as a 32-bit integer.
  llvm::Value* bits(llvm::IRBuilderBase& builder, llvm::Value* mask);

  /// One lane of a value with a known shape; right whenever `shape_holds`.
  llvm::Value* scalar(llvm::Value* value, unsigned lane);
  /// Whether the guesses behind a value's shape are true this time.
  llvm::Value* shape_holds(llvm::Value* value);

  /// Gives the vector for a load or a collective, which cannot be built on demand.
  void define(llvm::Value* value, llvm::Value* vector) { vectors_[value] = vector; }
  /// Completes the vector phis, once all of those are defined.
  void finish();

 private:
  llvm::Value* build_vector(llvm::Instruction& instruction);
  llvm::Value* test_guess(llvm::Instruction& instruction, const Shape& shape);

  Kernel& kernel_;
  const Uniformity& uniformity_;
  Shapes shapes_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> vectors_;
  llvm::DenseMap<std::pair<llvm::Value*, unsigned>, llvm::Value*> scalars_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> conditions_;
  llvm::SmallVector<llvm::PHINode*> unfinished_phis_;
};

}  // namespace anymetal::cpu
