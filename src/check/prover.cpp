#include "check/prover.h"

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/InstrTypes.h>

#include <cstring>

namespace anymetal {
namespace {

using namespace llvm;
using Kind = RangeStep::Kind;

std::uint64_t read_input(const RangeStep& step, std::span<const std::byte> block) {
  std::uint64_t value = 0;
  std::memcpy(&value, &block[step.low], step.bits / 8);
  return value;
}

/// A signed counter that only grows stays above its start, unless it can overflow.
ConstantRange induction_range(const ConstantRange& start, const ConstantRange& step,
                              const ConstantRange& next) {
  if (start.isEmptySet() || step.isEmptySet() || !step.isAllNonNegative()) {
    return start.unionWith(next);
  }
  const ConstantRange above = ConstantRange::makeAllowedICmpRegion(CmpInst::ICMP_SGE, start);
  const ConstantRange guess =
      start.unionWith(next.intersectWith(above, ConstantRange::Signed), ConstantRange::Signed);
  const bool holds = above.contains(guess) && guess.signedAddMayOverflow(step) ==
                                                  ConstantRange::OverflowResult::NeverOverflows;
  return holds ? guess : start.unionWith(next);
}

ConstantRange evaluate(const RangeStep& step, ArrayRef<ConstantRange> earlier,
                       std::span<const std::byte> block) {
  switch (step.kind) {
    case Kind::constant:
      return ConstantRange::getNonEmpty(APInt(step.bits, step.low), APInt(step.bits, step.high));
    case Kind::input:
      return {APInt(step.bits, read_input(step, block))};
    case Kind::binary:
      return earlier[step.a].binaryOp(static_cast<Instruction::BinaryOps>(step.code),
                                      earlier[step.b]);
    case Kind::intrinsic:
      return ConstantRange::intrinsic(step.code, {earlier[step.a], earlier[step.b]});
    case Kind::cast:
      return earlier[step.a].castOp(static_cast<Instruction::CastOps>(step.code), step.bits);
    case Kind::either:
      return earlier[step.a].unionWith(earlier[step.b]);
    case Kind::refined:
      return earlier[step.a].intersectWith(ConstantRange::makeAllowedICmpRegion(
          static_cast<CmpInst::Predicate>(step.code), earlier[step.b]));
    case Kind::induction:
      return induction_range(earlier[step.a], earlier[step.b], earlier[step.c]);
  }
  llvm_unreachable("every kind has a case");
}

}  // namespace

Prover::Prover(BoundsProgram program) : program_(std::move(program)) {
  for (const RangeStep& step : program_.steps) {
    if (step.kind == Kind::input) inputs_.emplace_back(step, 0);
  }
}

std::uint32_t Prover::prove(std::span<const std::byte> block) const {
  SmallVector<ConstantRange, 64> ranges;
  for (const RangeStep& step : program_.steps) ranges.push_back(evaluate(step, ranges, block));

  std::uint32_t proven = UINT32_MAX;
  for (const Obligation& obligation : program_.obligations) {
    const ConstantRange& offset = ranges[obligation.offset];
    const std::uint64_t size = ranges[obligation.size].getUnsignedMin().getZExtValue();
    // An empty range means that no thread gets there.
    const bool fits = offset.isEmptySet() || (size >= obligation.bytes &&
                                              offset.getUnsignedMax().ule(size - obligation.bytes));
    if (!fits) proven &= ~(1U << obligation.object);
  }
  return proven;
}

std::uint32_t Prover::proven_objects(std::span<const std::byte> block) {
  const std::scoped_lock lock(mutex_);
  for (auto& [step, last] : inputs_) {
    const std::uint64_t value = read_input(step, block);
    if (std::exchange(last, value) != value) last_answer_.reset();
  }
  if (!last_answer_) last_answer_ = prove(block);
  return *last_answer_;
}

}  // namespace anymetal
