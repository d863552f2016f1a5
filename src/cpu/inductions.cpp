// Splits a varying value that only ever moves by uniform steps into its start and those steps.
//
//   for (i = lane; ...; i += n) use(i);   =>   for (u = 0; ...; u += n) use(lane + u);
//
// The loop then carries a scalar, and shapes are known without looking through phis.
//
// Expects: linearised control flow, so that every phi chooses alike in all lanes.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Dominators.h>

#include "compiler/uniformity.h"
#include "cpu/passes.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;

class InductionSplitter {
 public:
  explicit InductionSplitter(Function& function) : uniformity_(function), dominators_(function) {}

  void split(PHINode& phi) {
    if (!phi.getType()->isIntegerTy() || phi.getType()->isIntegerTy(1) || phi.use_empty() ||
        uniformity_.is_uniform(&phi)) {
      return;
    }
    Value* start = find_start(phi);
    if (!start) return;

    steps_.clear();
    steps_[start] = Constant::getNullValue(phi.getType());
    steps_to(&phi);
    for (Value* member : web_) {
      auto* merge = dyn_cast<PHINode>(member);
      if (!merge || merge == start) continue;
      IRBuilder<> builder(merge->getParent(), merge->getParent()->getFirstNonPHIIt());
      Value* sum = builder.Insert(BinaryOperator::CreateAdd(start, steps_[merge]));
      merge->replaceAllUsesWith(sum);
      uniformity_.mark_varying(*sum);
    }
  }

 private:
  /// The operands that `value` equals, give or take a uniform amount. Empty if there are none.
  SmallVector<Use*, 2> carried_operands(Value* value, const PHINode& phi) const {
    auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction) return {};
    // A phi from before this one has had its turn, and now counts as a start.
    if (isa<PHINode>(value) && !dominators_.dominates(instruction, &phi)) {
      return SmallVector<Use*, 2>(make_pointer_range(instruction->operands()));
    }
    const auto is_uniform = [&](unsigned i) {
      return uniformity_.is_uniform(instruction->getOperand(i));
    };
    const auto operand = [&](unsigned i) { return &instruction->getOperandUse(i); };
    const unsigned opcode = instruction->getOpcode();
    if (opcode == Instruction::Select && is_uniform(0)) return {operand(1), operand(2)};
    if ((opcode == Instruction::Add || opcode == Instruction::Sub) && is_uniform(1)) {
      return {operand(0)};
    }
    if (opcode == Instruction::Add && is_uniform(0)) return {operand(1)};
    return {};
  }

  /// Collects in `web_` all that flows into the phi, and returns its only source, if it has but
  /// one.
  Value* find_start(PHINode& phi) {
    web_.clear();
    web_.insert(&phi);
    root_ = &phi;
    Value* start = nullptr;
    for (std::size_t next = 0; next < web_.size(); ++next) {
      Value* value = web_[next];
      const auto operands = carried_operands(value, phi);
      for (const Use* operand : operands) web_.insert(operand->get());
      if (!operands.empty() || isa<UndefValue>(value)) continue;
      if (start) return nullptr;
      start = value;
    }
    const auto is_available = [&](Value* member) {
      return member == start || !isa<PHINode>(member) ||
             dominators_.dominates(start, cast<PHINode>(member));
    };
    return start && all_of(web_, is_available) ? start : nullptr;
  }

  /// A uniform copy of part of the web, with zero for its start.
  Value* steps_to(Value* value) {
    if (isa<UndefValue>(value)) return value;
    if (Value* known = steps_.lookup(value)) return known;
    auto* original = cast<Instruction>(value);
    Instruction* copy = original->clone();
    copy->insertBefore(original->getIterator());
    steps_[value] = copy;
    for (const Use* operand : carried_operands(original, *root_)) {
      copy->setOperand(operand->getOperandNo(), steps_to(operand->get()));
    }
    return copy;
  }

  Uniformity uniformity_;
  DominatorTree dominators_;
  PHINode* root_ = nullptr;
  SetVector<Value*> web_;
  DenseMap<Value*, Value*> steps_;
};

}  // namespace

void separate_inductions(Function& function) {
  SmallVector<PHINode*> phis;
  for (BasicBlock* block : ReversePostOrderTraversal(&function)) {
    append_range(phis, make_pointer_range(block->phis()));
  }
  InductionSplitter splitter(function);
  for (PHINode* phi : phis) splitter.split(*phi);
}

}  // namespace anymetal::cpu
