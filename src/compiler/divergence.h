// Where the lanes of a simdgroup part, and where they meet again.
//
// Blocks get one order: topological, with each loop and each dominator subtree in one piece. A
// simdgroup always runs the earliest block at which any lane waits, so lanes meet as soon as they
// can. This analysis finds, for each block, the later blocks at which other lanes may be waiting
// while it runs. The method is Moll and Hack's partial control-flow linearisation (PLDI 2018).
#pragma once

#include <llvm/ADT/BitVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <vector>

#include "compiler/pass_runner.h"
#include "compiler/uniformity.h"

namespace anymetal {

/// Gives a function the form that `Divergence` needs: one return, two-way branches, simple loops,
/// no critical edges, and a phi for each value that leaves a loop.
void normalize_control_flow(llvm::Function& function, PassRunner& passes);

class Divergence {
 public:
  explicit Divergence(llvm::Function& function);

  const Uniformity& uniformity() const { return uniformity_; }
  const llvm::DominatorTree& dominators() const { return dominators_; }
  const llvm::LoopInfo& loops() const { return loops_; }

  llvm::ArrayRef<llvm::BasicBlock*> order() const { return order_; }
  unsigned index_of(const llvm::BasicBlock* block) const { return indices_.lookup(block); }

  /// Whether every lane is active whenever the block runs.
  bool is_converged(const llvm::BasicBlock* block) const {
    return waiting_[index_of(block)].none();
  }
  bool has_divergent_branch(const llvm::BasicBlock* block) const {
    return uniformity_.is_varying(block->getTerminator());
  }
  /// Whether lanes that take this edge can find others already waiting at its end.
  bool joins_waiting_lanes(const llvm::BasicBlock* from, const llvm::BasicBlock* to) const {
    return waiting_[index_of(from)].test(index_of(to));
  }

  /// The block that runs next when lanes leave `from` for `to`.
  llvm::BasicBlock* next_block(const llvm::BasicBlock* from, llvm::BasicBlock* to) const;
  /// The block that runs next when no lane is active in `block`; null if one always is.
  llvm::BasicBlock* first_waiting(const llvm::BasicBlock* block) const;

 private:
  using Postponed = llvm::DenseMap<const llvm::Loop*, llvm::SmallVector<llvm::BasicBlock*>>;

  void place_in_order(llvm::SmallVector<llvm::BasicBlock*> blocks, Postponed& exits);
  void find_waiting_blocks();
  bool mark_joined_values();

  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  Uniformity uniformity_;
  std::vector<llvm::BasicBlock*> order_;
  llvm::DenseMap<const llvm::BasicBlock*, unsigned> indices_;
  std::vector<llvm::BitVector> waiting_;
};

/// Removes every divergent branch, so that all lanes follow one path under a mask.
///
/// Leaves: the mask as the `active` operand of each access and collective. A block with effects is
/// skipped when no lane is active, so uniform values are always safe to compute.
void linearize(llvm::Function& function, const Divergence& divergence);

}  // namespace anymetal
