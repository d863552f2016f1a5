// Turns the code of one thread into the code of a simdgroup: each varying value becomes a vector
// of 32 lanes, and uniform values and all branches stay scalar.
//
// Only instructions with effects, and those that make a uniform value from varying ones, are
// lowered here; they ask `Lanes` for the rest.
//
// Expects: linearised control flow; no scans; no private variables.
// Leaves:  threadgroup barriers, and the uniform intrinsics.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/collectives.h"
#include "cpu/host.h"
#include "cpu/passes.h"
#include "cpu/vector_ops.h"
#include "cpu/widen_access.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;

/// Returns a scalar if the call is uniform, and a vector if it is not.
Value* widen_collective(CallInst& call, Lanes& lanes) {
  IRBuilder<> builder(&call);
  Value* value = call.getArgOperand(0);
  Value* active = call.getArgOperand(call.arg_size() - 1);
  switch (op_of(&call)) {
    case Op::any:
      return lanes.is_uniform(value) ? value : builder.CreateIsNotNull(lanes.bits(builder, value));
    case Op::ballot:
      return builder.CreateBitCast(
          builder.CreateLogicalAnd(lanes.vector(builder, active), lanes.vector(builder, value)),
          builder.getInt32Ty());
    case Op::shuffle: {
      if (lanes.is_uniform(value)) return value;
      // An inactive source lane gives an unspecified value, but it must be a value.
      Value* values = builder.CreateFreeze(lanes.vector(builder, value));
      Value* source = call.getArgOperand(1);
      if (!lanes.is_uniform(source)) return permute(builder, values, lanes.vector(builder, source));
      source = builder.CreateAnd(builder.CreateFreeze(source), simd_width - 1);
      return builder.CreateExtractElement(values, source);
    }
    default: {
      const Combiner combiner = combiner_of(call);
      Value* values = lanes.vector(builder, value);
      return reduce(builder, combiner,
                    builder.CreateSelect(lanes.vector(builder, active), values,
                                         identity_of(combiner, values->getType())));
    }
  }
}

void erase_all(ArrayRef<Instruction*> originals) {
  for (Instruction* original : originals) {
    if (!original->use_empty()) original->replaceAllUsesWith(PoisonValue::get(original->getType()));
    original->eraseFromParent();
  }
}

}  // namespace

void widen(Kernel& kernel, PassRunner& passes) {
  Function& entry = *kernel.entry;
  tune_for_host(entry);
  for (CallInst* barrier : calls_of(entry, Op::threadgroup_barrier)) {
    barrier->setArgOperand(0, ConstantInt::getTrue(kernel.context()));
  }

  const Uniformity uniformity(entry);
  Lanes lanes(kernel, uniformity);
  Temporaries temporaries(entry);
  const WideningContext context{kernel, lanes, temporaries,
                                passes.analysis<TargetIRAnalysis>(entry)};
  const auto groups = group_accesses(entry, lanes, passes.analysis<ScalarEvolutionAnalysis>(entry));
  DenseMap<const Instruction*, const AccessGroup*> group_at;
  for (const AccessGroup& group : groups) group_at[&group.position()] = &group;

  SmallVector<Instruction*> originals;
  for (BasicBlock* block : ReversePostOrderTraversal(&entry)) {
    for (Instruction& instruction : *block) {
      const Op op = op_of(&instruction);
      const bool is_replaced = (is_collective(op) && op != Op::threadgroup_barrier) ||
                               op == Op::any || op == Op::address || Access::of(instruction);
      if (is_replaced || uniformity.is_varying(&instruction)) originals.push_back(&instruction);
    }
  }

  for (Instruction* instruction : originals) {
    const Op op = op_of(instruction);
    if (const AccessGroup* group = group_at.lookup(instruction)) {
      widen_access(context, *group);
    } else if (op == Op::any || (is_collective(op) && op != Op::simdgroup_barrier)) {
      Value* result = widen_collective(cast<CallInst>(*instruction), lanes);
      if (uniformity.is_uniform(instruction)) {
        instruction->replaceAllUsesWith(result);
      } else {
        lanes.define(instruction, result);
      }
    }
  }
  lanes.finish();
  passes.forget();
  erase_all(originals);
}

}  // namespace anymetal::cpu
