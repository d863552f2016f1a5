#include "compiler/divergence.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "compiler/intrinsics.h"

namespace anymetal {
namespace {

using namespace llvm;
using Blocks = SmallPtrSet<const BasicBlock*, 32>;

/// Not counting a barrier of the next iteration.
Blocks blocks_before_barriers(Function& function, const DominatorTree& dominators) {
  SmallVector<const BasicBlock*> pending;
  for (const Instruction& instruction : instructions(function)) {
    if (op_of(&instruction) == Op::threadgroup_barrier) pending.push_back(instruction.getParent());
  }
  Blocks found;
  while (!pending.empty()) {
    const BasicBlock* block = pending.pop_back_val();
    if (!found.insert(block).second) continue;
    for (const BasicBlock* before : predecessors(block)) {
      if (!dominators.dominates(block, before)) pending.push_back(before);
    }
  }
  return found;
}

/// A post-order in whose reverse the side of a branch that only returns comes first: what those
/// lanes write must be there when the others pass a barrier.
void append_post_order(BasicBlock* block, const Blocks& before_barriers, Blocks& seen,
                       std::vector<BasicBlock*>& order) {
  if (!seen.insert(block).second) return;
  for (const bool meets_barrier : {true, false}) {
    for (BasicBlock* next : successors(block)) {
      if (before_barriers.contains(next) == meets_barrier) {
        append_post_order(next, before_barriers, seen, order);
      }
    }
  }
  order.push_back(block);
}

}  // namespace

void normalize_control_flow(Function& function, PassRunner& passes) {
  passes.run(function,
             "unreachableblockelim,lower-switch,mergereturn,fix-irreducible,loop-simplify,"
             "break-crit-edges,lcssa");
}

Divergence::Divergence(Function& function)
    : dominators_(function), loops_(dominators_), uniformity_(function) {
  // Reverse post-order ranks the siblings of the dominator tree until the real order is known.
  std::vector<BasicBlock*> post_order;
  Blocks seen;
  append_post_order(&function.getEntryBlock(), blocks_before_barriers(function, dominators_), seen,
                    post_order);
  for (const auto [rank, block] : enumerate(reverse(post_order))) indices_[block] = rank;
  Postponed exits;
  place_in_order({&function.getEntryBlock()}, exits);
  for (const auto [index, block] : enumerate(order_)) indices_[block] = index;

  do {
    find_waiting_blocks();
  } while (mark_joined_values());
}

void Divergence::place_in_order(SmallVector<BasicBlock*> blocks, Postponed& exits) {
  sort(blocks, [&](auto* a, auto* b) { return index_of(a) < index_of(b); });
  for (BasicBlock* block : blocks) {
    order_.push_back(block);
    SmallVector<BasicBlock*> children;
    for (const DomTreeNode* node : dominators_.getNode(block)->children()) {
      const Loop* left = nullptr;
      for (const Loop* loop = loops_.getLoopFor(block); loop && !loop->contains(node->getBlock());
           loop = loop->getParentLoop()) {
        left = loop;
      }
      (left ? exits[left] : children).push_back(node->getBlock());
    }
    place_in_order(std::move(children), exits);
    if (loops_.isLoopHeader(block)) place_in_order(exits.lookup(loops_.getLoopFor(block)), exits);
  }
}

BasicBlock* Divergence::first_waiting(const BasicBlock* block) const {
  const int first = waiting_[index_of(block)].find_first();
  return first < 0 ? nullptr : order_[first];
}

BasicBlock* Divergence::next_block(const BasicBlock* from, BasicBlock* to) const {
  unsigned next = index_of(to);
  if (const BasicBlock* waiting = first_waiting(from)) next = std::min(next, index_of(waiting));
  if (has_divergent_branch(from)) {
    for (const BasicBlock* other : successors(from)) next = std::min(next, index_of(other));
  }
  return order_[next];
}

void Divergence::find_waiting_blocks() {
  waiting_.assign(order_.size(), BitVector(order_.size()));
  // Runs the first of `pending` with the rest waiting, and says whether that changed its set.
  const auto proceed = [&](BitVector pending) {
    const int next = pending.find_first();
    if (next < 0) return false;
    pending.reset(next);
    const bool is_news = pending.test(waiting_[next]);
    waiting_[next] |= pending;
    return is_news;
  };

  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto [index, block] : enumerate(order_)) {
      changed |= proceed(waiting_[index]);
      for (const BasicBlock* successor : successors(block)) {
        BitVector pending = waiting_[index];
        pending.set(index_of(successor));
        if (has_divergent_branch(block)) {
          for (const BasicBlock* other : successors(block)) pending.set(index_of(other));
        }
        changed |= proceed(std::move(pending));
      }
    }
  }
}

/// A phi differs between lanes that came by different edges, or in different iterations.
bool Divergence::mark_joined_values() {
  bool changed = false;
  for (const BasicBlock* block : order_) {
    if (none_of(predecessors(block),
                [&](auto* from) { return joins_waiting_lanes(from, block); })) {
      continue;
    }
    for (const PHINode& phi : block->phis()) changed |= uniformity_.mark_varying(phi);
  }
  return changed;
}

}  // namespace anymetal
