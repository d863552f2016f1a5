// Rewires a function to follow the order that `Divergence` found, and gives each block a mask.
//
//   if (c) x = f(); else x = g();   =>   if (any(m & c))  x = f();
//                                        if (any(m & !c)) x = m & !c ? g() : x;
//
// Uniform branches stay as they are. Masks and phis go through variables while the edges move, and
// come back as SSA values at the end. The order preserves dominance, so other values need no
// repair.
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "compiler/divergence.h"
#include "compiler/intrinsics.h"

namespace anymetal {
namespace {

using namespace llvm;

/// Below this many instructions, running a block for no lanes beats a branch that may mispredict.
constexpr std::size_t max_unskipped_size = 8;

struct Block {
  /// An earlier block with the same active lanes, if one is known.
  BasicBlock* same_lanes_as = nullptr;
  /// Otherwise lanes gather here, unless the block is converged.
  AllocaInst* arrivals = nullptr;
  /// Where edges lead: a test that skips the block, or the block itself.
  BasicBlock* entrance = nullptr;
  Value* mask = nullptr;
  SmallVector<std::pair<PHINode*, AllocaInst*>> phis;
};

class Linearizer {
 public:
  Linearizer(Function& function, const Divergence& divergence)
      : function_(function), divergence_(divergence), builder_(function.getContext()) {}

  void run() {
    for (BasicBlock* block : divergence_.order()) last_deferred_.push_back(last_deferred_by(block));
    for (BasicBlock* block : divergence_.order()) plan(block);
    for (BasicBlock* block : divergence_.order()) {
      open(block);
      mask_effects(block);
      pass_on_values(block);
    }
    // Last, since the analysis looks at the original branches.
    for (BasicBlock* block : divergence_.order()) redirect(block);
    for (const auto& [phi, value] : phi_values_) phi->replaceAllUsesWith(value);
    for (const auto& [phi, value] : phi_values_) phi->eraseFromParent();

    DominatorTree dominators(function_);
    PromoteMemToReg(variables_, dominators);
  }

 private:
  /// The index of the last successor at which this block can leave lanes waiting, or 0.
  unsigned last_deferred_by(BasicBlock* block) const {
    unsigned last = 0;
    for (BasicBlock* successor : successors(block)) {
      if (divergence_.next_block(block, successor) != successor) {
        last = std::max(last, divergence_.index_of(successor));
      }
    }
    return last;
  }

  /// All the lanes of a dominator come to a block together, unless some are left waiting beyond it.
  BasicBlock* find_block_with_same_lanes(BasicBlock* block) const {
    const LoopInfo& loops = divergence_.loops();
    BasicBlock* dominator = divergence_.dominators().getNode(block)->getIDom()->getBlock();
    for (const Loop* loop = loops.getLoopFor(dominator); loop && !loop->contains(block);
         loop = loop->getParentLoop()) {
      dominator = loop->getLoopPreheader();
    }
    // A header keeps its lanes only if none leaves the loop ahead of the others.
    const bool is_header = loops.isLoopHeader(block);
    const unsigned last =
        divergence_.index_of(is_header ? loops.getLoopFor(block)->getLoopLatch() : block);
    for (unsigned index = divergence_.index_of(dominator); index < last; ++index) {
      if (last_deferred_[index] > last) return nullptr;
    }
    return dominator;
  }

  bool can_run_without_lanes(BasicBlock* block) const {
    const BasicBlock* successor = block->getSingleSuccessor();
    if (!successor || successor->getSinglePredecessor() ||
        divergence_.loops().isLoopHeader(successor)) {
      return false;
    }
    const auto body = make_range(block->getFirstNonPHIIt(), block->getTerminator()->getIterator());
    return range_size(body) <= max_unskipped_size && all_of(body, [](Instruction& instruction) {
             return !instruction.mayReadFromMemory() && isSafeToSpeculativelyExecute(&instruction);
           });
  }

  AllocaInst* make_variable(Type* type) {
    builder_.SetInsertPoint(function_.getEntryBlock().begin());
    return variables_.emplace_back(builder_.CreateAlloca(type));
  }

  void plan(BasicBlock* block) {
    Block& plan = blocks_[block];
    plan.entrance = block;
    for (PHINode& phi : block->phis()) plan.phis.emplace_back(&phi, make_variable(phi.getType()));
    if (divergence_.is_converged(block)) return;

    plan.same_lanes_as = find_block_with_same_lanes(block);
    if (plan.same_lanes_as) return;
    plan.arrivals = make_variable(builder_.getInt1Ty());
    builder_.CreateStore(builder_.getFalse(), plan.arrivals);
    if (!divergence_.loops().isLoopHeader(block) && !can_run_without_lanes(block)) {
      plan.entrance = BasicBlock::Create(block->getContext(), "", &function_, block);
    }
  }

  /// Takes what the edges left in the block's variables, and clears them for its next turn.
  void open(BasicBlock* block) {
    Block& plan = blocks_[block];
    builder_.SetInsertPoint(plan.entrance, plan.entrance->getFirstNonPHIIt());
    const auto take = [&](AllocaInst* variable, Value* cleared) {
      Value* value = builder_.CreateLoad(variable->getAllocatedType(), variable);
      builder_.CreateStore(cleared, variable);
      return value;
    };
    for (const auto& [phi, variable] : plan.phis) {
      phi_values_.emplace_back(phi, take(variable, PoisonValue::get(phi->getType())));
    }

    if (plan.arrivals) {
      plan.mask = take(plan.arrivals, builder_.getFalse());
    } else {
      plan.mask = plan.same_lanes_as ? blocks_[plan.same_lanes_as].mask : builder_.getTrue();
    }
    if (plan.entrance != block) {
      builder_.CreateCondBr(create(builder_, Op::any, plan.mask), block,
                            blocks_[divergence_.first_waiting(block)].entrance);
    }
  }

  void mask_effects(BasicBlock* block) {
    for (Instruction& instruction : *block) {
      const Op op = op_of(&instruction);
      if (op != Op::address && !is_collective(op)) continue;
      // Every lane makes a uniform read, so that every lane has its result.
      const bool is_uniform_read = op == Op::address && instruction.hasOneUse() &&
                                   isa<LoadInst>(instruction.user_back()) &&
                                   divergence_.uniformity().is_uniform(instruction.user_back());
      auto& call = cast<CallInst>(instruction);
      if (!is_uniform_read) call.setArgOperand(call.arg_size() - 1, blocks_[block].mask);
    }
  }

  /// Stores, for each edge, the lanes that take it and the values of the phis at its end.
  void pass_on_values(BasicBlock* block) {
    auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    if (!branch) return;
    builder_.SetInsertPoint(branch);
    for (unsigned edge = 0; edge < branch->getNumSuccessors(); ++edge) {
      BasicBlock* successor = branch->getSuccessor(edge);
      const bool joins = divergence_.joins_waiting_lanes(block, successor);
      Value* taking = blocks_[block].mask;
      if (branch->isConditional()) {
        Value* condition = branch->getCondition();
        // A logical and, as the condition can be poison in inactive lanes.
        taking = builder_.CreateLogicalAnd(taking,
                                           edge == 0 ? condition : builder_.CreateNot(condition));
      }

      const Block& target = blocks_[successor];
      if (target.arrivals) {
        Value* before =
            joins ? builder_.CreateLoad(builder_.getInt1Ty(), target.arrivals) : nullptr;
        builder_.CreateStore(joins ? builder_.CreateOr(before, taking) : taking, target.arrivals);
      }
      for (const auto& [phi, variable] : target.phis) {
        Value* value = phi->getIncomingValueForBlock(block);
        if (joins) {
          value =
              builder_.CreateSelect(taking, value, builder_.CreateLoad(phi->getType(), variable));
        }
        builder_.CreateStore(value, variable);
      }
    }
  }

  void redirect(BasicBlock* block) {
    auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    if (!branch) return;
    const auto targets = map_to_vector(successors(block), [&](BasicBlock* successor) {
      return blocks_[divergence_.next_block(block, successor)].entrance;
    });
    builder_.SetInsertPoint(branch);
    if (all_equal(targets)) {
      builder_.CreateBr(targets[0]);
    } else {
      builder_.CreateCondBr(branch->getCondition(), targets[0], targets[1]);
    }
    branch->eraseFromParent();
  }

  Function& function_;
  const Divergence& divergence_;
  IRBuilder<> builder_;
  std::vector<unsigned> last_deferred_;
  std::unordered_map<const BasicBlock*, Block> blocks_;
  SmallVector<AllocaInst*> variables_;
  SmallVector<std::pair<PHINode*, Value*>> phi_values_;
};

}  // namespace

void linearize(Function& function, const Divergence& divergence) {
  Linearizer(function, divergence).run();
}

}  // namespace anymetal
