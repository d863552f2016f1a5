// Translates offsets into a `BoundsProgram`.
//
//   if (x < width && y < height) a[y * width + x]   =>   (y below height) * width + (x below width)
//
// A value is translated afresh under each set of branch conditions that it is used under. An offset
// that depends on memory, with no condition to bound it, gets no obligation and keeps its guard.
#include "check/obligations.h"

#include <llvm/Analysis/SimplifyQuery.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <deque>
#include <map>
#include <set>

#include "compiler/intrinsics.h"

namespace anymetal {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;
using Kind = RangeStep::Kind;

/// These keep a launch, and this pass, quick for the largest kernels.
constexpr std::size_t max_steps = 1000;
constexpr std::uint64_t max_work = 500'000;

/// A comparison that holds, on top of those of its parent.
struct Condition {
  const Condition* parent;
  CmpInst::Predicate predicate;
  Value* left;
  Value* right;
};

struct Range {
  std::uint32_t step;
  /// False where memory's contents could make it anything.
  bool is_bounded;
};

class Translator {
 public:
  explicit Translator(Kernel& kernel) : kernel_(kernel), dominators_(*kernel.entry) {}

  std::optional<Obligation> obligation_for(const Access& access) {
    const auto* object = dyn_cast<ConstantInt>(access.object());
    BasicBlock* block = access.instruction().getParent();
    if (!access.is_checked() || !object || !dominators_.isReachableFromEntry(block)) return {};
    const Range offset = range_of(access.offset(), conditions_in(block));
    const Range size = range_of(access.size(), nullptr);
    if (!offset.is_bounded || !size.is_bounded || steps.size() > max_steps) return {};
    return Obligation{static_cast<std::uint32_t>(object->getZExtValue()), offset.step, size.step,
                      static_cast<std::uint32_t>(access.bytes())};
  }

  std::vector<RangeStep> steps;

 private:
  const Condition* assume(Value* test, bool outcome, const Condition* known) {
    Value* a = nullptr;
    Value* b = nullptr;
    if (match(test, m_Not(m_Value(a)))) return assume(a, !outcome, known);
    if (outcome ? match(test, m_LogicalAnd(m_Value(a), m_Value(b)))
                : match(test, m_LogicalOr(m_Value(a), m_Value(b)))) {
      return assume(b, outcome, assume(a, outcome, known));
    }
    const auto* comparison = dyn_cast<ICmpInst>(test);
    if (!comparison || !is_trackable(comparison->getOperand(0))) return known;
    return &conditions_.emplace_back(
        Condition{known, outcome ? comparison->getPredicate() : comparison->getInversePredicate(),
                  comparison->getOperand(0), comparison->getOperand(1)});
  }

  const Condition* conditions_on_edge(BasicBlock* from, const BasicBlock* to) {
    const auto* branch = dyn_cast<BranchInst>(from->getTerminator());
    if (!branch || from->getUniqueSuccessor()) return conditions_in(from);
    return assume(branch->getCondition(), branch->getSuccessor(0) == to, conditions_in(from));
  }

  const Condition* conditions_in(BasicBlock* block) {
    if (const auto known = by_block_.find(block); known != by_block_.end()) return known->second;
    const DomTreeNode* node = dominators_.getNode(block);
    if (!node || !node->getIDom()) return nullptr;
    BasicBlock* dominator = node->getIDom()->getBlock();
    const bool has_one_way_in = is_contained(successors(dominator), block) &&
                                dominators_.dominates(BasicBlockEdge(dominator, block), block);
    const Condition* found =
        has_one_way_in ? conditions_on_edge(dominator, block) : conditions_in(dominator);
    return by_block_[block] = found;
  }

  static bool is_trackable(const Value* value) {
    return value->getType()->isIntegerTy() && value->getType()->getIntegerBitWidth() <= 64;
  }

  Range add(RangeStep step, bool is_bounded) {
    const auto [entry, is_new] = numbers_.try_emplace(step, steps.size());
    if (is_new) steps.push_back(step);
    return {entry->second, is_bounded};
  }

  Range fixed(const ConstantRange& range) {
    return add({.bits = range.getBitWidth(),
                .low = range.getLower().getZExtValue(),
                .high = range.getUpper().getZExtValue()},
               !range.isFullSet());
  }

  Range combine(Kind kind, unsigned code, Range a, Range b, bool is_bounded) {
    return add({.kind = kind, .bits = steps[a.step].bits, .code = code, .a = a.step, .b = b.step},
               is_bounded);
  }

  Range input(std::uint64_t offset, unsigned bits) {
    return add({.kind = Kind::input, .bits = bits, .low = offset}, true);
  }

  Range range_of(Value* value, const Condition* conditions) {
    if (const auto* constant = dyn_cast<ConstantInt>(value)) return fixed(constant->getValue());
    if (const auto known = ranges_.find({value, conditions}); known != ranges_.end()) {
      return known->second;
    }

    Range range = ++work_ < max_work ? compute(value, conditions) : unknown(value);
    for (const Condition* fact = conditions; fact && ++work_ < max_work; fact = fact->parent) {
      if (fact->left != value && fact->right != value) continue;
      const bool is_left = fact->left == value;
      const auto predicate =
          is_left ? fact->predicate : CmpInst::getSwappedPredicate(fact->predicate);
      const Range other = range_of(is_left ? fact->right : fact->left, fact->parent);
      const bool caps_it =
          ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate) || predicate == CmpInst::ICMP_EQ;
      if (other.is_bounded) {
        range = combine(Kind::refined, predicate, range, other, range.is_bounded || caps_it);
      }
    }
    return ranges_.try_emplace({value, conditions}, range).first->second;
  }

  Range unknown(const Value* value) {
    return fixed(ConstantRange::getFull(value->getType()->getIntegerBitWidth()));
  }

  Range compute(Value* value, const Condition* conditions) {
    auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction) return unknown(value);
    if (auto* phi = dyn_cast<PHINode>(value)) return range_of_phi(*phi);
    if (auto* load = dyn_cast<LoadInst>(value)) return range_of_load(*load);
    if (op_of(value) == Op::lane || op_of(value) == Op::simdgroup) {
      return fixed(cast<CallInst>(value)->getRange().value_or(ConstantRange::getFull(32)));
    }
    if (op_of(value) == Op::group) {
      const std::uint64_t axis = cast<ConstantInt>(instruction->getOperand(0))->getZExtValue();
      return combine(Kind::refined, CmpInst::ICMP_ULT, unknown(value),
                     input(offsetof(LaunchHeader, groups) + 4 * axis, 32), true);
    }

    const auto operand = [&](unsigned i) {
      return range_of(instruction->getOperand(i), conditions);
    };
    if (isa<FreezeInst>(value)) return operand(0);
    if (isa<ZExtInst, SExtInst, TruncInst>(value) && is_trackable(instruction->getOperand(0))) {
      const Range source = operand(0);
      return add({.kind = Kind::cast,
                  .bits = value->getType()->getIntegerBitWidth(),
                  .code = instruction->getOpcode(),
                  .a = source.step},
                 source.is_bounded || steps[source.step].bits <= 8);
    }
    if (auto* select = dyn_cast<SelectInst>(value)) {
      const Range a =
          range_of(select->getTrueValue(), assume(select->getCondition(), true, conditions));
      const Range b =
          range_of(select->getFalseValue(), assume(select->getCondition(), false, conditions));
      return combine(Kind::either, 0, a, b, a.is_bounded && b.is_bounded);
    }
    if (!isa<BinaryOperator, MinMaxIntrinsic>(value)) return unknown(value);

    const Range a = operand(0);
    const Range b = operand(1);
    const bool both = a.is_bounded && b.is_bounded;
    if (const auto* extremum = dyn_cast<MinMaxIntrinsic>(value)) {
      const bool caps = extremum->isMin() && (a.is_bounded || b.is_bounded);
      return combine(Kind::intrinsic, extremum->getIntrinsicID(), a, b, both || caps);
    }
    unsigned opcode = instruction->getOpcode();
    if (opcode == Instruction::Or &&
        haveNoCommonBitsSet(instruction->getOperand(0), instruction->getOperand(1),
                            instruction->getDataLayout())) {
      opcode = Instruction::Add;
    }
    const bool caps = (opcode == Instruction::And || opcode == Instruction::URem) && b.is_bounded;
    return combine(Kind::binary, opcode, a, b, both || caps);
  }

  /// Only the launch block is known to the host.
  Range range_of_load(LoadInst& load) {
    Value* pointer = load.getPointerOperand();
    APInt offset(64, 0);
    if (const auto access = Access::of(load)) {
      const APInt* constant = nullptr;
      if (access->is_checked() || !match(access->offset(), m_APInt(constant))) {
        return unknown(&load);
      }
      pointer = access->base();
      offset = *constant;
    }
    const unsigned bits = load.getType()->getIntegerBitWidth();
    pointer = pointer->stripAndAccumulateConstantOffsets(load.getDataLayout(), offset,
                                                         /*AllowNonInbounds=*/true);
    if (pointer != kernel_.entry->getArg(0) || bits % 8 != 0 ||
        offset.ugt(kernel_.layout.size - bits / 8)) {
      return unknown(&load);
    }
    return input(offset.getZExtValue(), bits);
  }

  /// While a phi is being translated it stands for any value, so what is found then is not kept.
  Range range_of_phi(PHINode& phi) {
    if (const auto known = phis_.find(&phi); known != phis_.end()) return known->second;
    phis_.try_emplace(&phi, unknown(&phi));
    decltype(ranges_) outer;
    outer.swap(ranges_);

    const auto incoming = [&](unsigned i) {
      return range_of(phi.getIncomingValue(i),
                      conditions_on_edge(phi.getIncomingBlock(i), phi.getParent()));
    };
    Range range = incoming(0);
    for (unsigned i = 1; i < phi.getNumIncomingValues(); ++i) {
      const Range other = incoming(i);
      range = combine(Kind::either, 0, range, other, range.is_bounded && other.is_bounded);
    }

    Value* step = nullptr;
    for (unsigned next = 0; next < 2 && phi.getNumIncomingValues() == 2; ++next) {
      if (!match(phi.getIncomingValue(next), m_c_Add(m_Specific(&phi), m_Value(step)))) continue;
      range = add({.kind = Kind::induction,
                   .bits = steps[range.step].bits,
                   .a = incoming(1 - next).step,
                   .b = range_of(step, nullptr).step,
                   .c = incoming(next).step},
                  range.is_bounded);
    }
    ranges_ = std::move(outer);
    return phis_.find(&phi)->second = range;
  }

  Kernel& kernel_;
  DominatorTree dominators_;
  std::deque<Condition> conditions_;
  DenseMap<const BasicBlock*, const Condition*> by_block_;
  DenseMap<std::pair<const Value*, const Condition*>, Range> ranges_;
  DenseMap<const PHINode*, Range> phis_;
  std::map<RangeStep, std::uint32_t> numbers_;
  std::uint64_t work_ = 0;
};

}  // namespace

void hand_checks_to_launch(Kernel& kernel) {
  Translator translator(kernel);
  std::set<Obligation> obligations;
  SmallVector<Access> settled;
  for (const Access& access : Access::all_in(*kernel.entry)) {
    const auto obligation = translator.obligation_for(access);
    if (!obligation) continue;
    obligations.insert(*obligation);
    if ((kernel.request.proven_objects.value_or(0) >> obligation->object & 1) != 0) {
      settled.push_back(access);
    }
  }
  // Only now, so that the program is the same whatever has been proven.
  for (const Access& access : settled) access.drop_check();

  if (obligations.empty()) return;
  translator.steps.resize(std::min(translator.steps.size(), max_steps));
  kernel.facts.bounds = {std::move(translator.steps), {obligations.begin(), obligations.end()}};
}

}  // namespace anymetal
