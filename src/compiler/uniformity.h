#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Function.h>

namespace anymetal {

/// Which values can differ between the active lanes of a simdgroup, as far as data flow shows.
/// That is the whole truth once `linearize` has run; before, `Divergence` adds to it.
class Uniformity {
 public:
  explicit Uniformity(llvm::Function& function);

  bool is_varying(const llvm::Value* value) const { return varying_.contains(value); }
  bool is_uniform(const llvm::Value* value) const { return !is_varying(value); }

  /// Marks a value and all that depends on it. Returns whether that was news.
  bool mark_varying(const llvm::Value& value);

 private:
  bool becomes_varying(const llvm::Instruction& user) const;

  llvm::DenseSet<const llvm::Value*> varying_;
};

}  // namespace anymetal
