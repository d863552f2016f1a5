// Each access has a fast path behind one test, and a slow one that takes the lanes one by one.
//
//   uniform address      one scalar access
//   known shape          runs of consecutive elements, and shuffles
//   otherwise            one run if the offsets turn out consecutive, else a gather or a scatter
//
// For runs the test is scalar: the shape's guesses hold, and every run lies wholly in bounds. Loads
// then need no mask. Only the slow path knows what a stray access is.
#include "cpu/widen_access.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "check/guards.h"
#include "cpu/run_plan.h"
#include "cpu/vector_ops.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;
using Results = SmallVector<Value*>;
using Path = function_ref<Results()>;

class AccessWidener {
 public:
  AccessWidener(const WideningContext& context, const AccessGroup& group)
      : context_(context),
        lanes_(context.lanes),
        group_(group),
        first_(group.first()),
        builder_(&group.position()),
        element_(group.members.size() == 1 ? lane_type(first_.type()) : common_type()),
        is_checked_(any_of(group.members, [](const Access& a) { return a.is_checked(); })),
        is_full_(first_.active() == builder_.getTrue()) {}

  void run() {
    Instruction& instruction = first_.instruction();
    const bool has_one_base = lanes_.is_uniform(first_.base()) && lanes_.is_uniform(first_.size());
    const bool has_one_address = lanes_.is_uniform(&first_.address());
    if (instruction.isAtomic()) {
      hand_on(has_one_address && is_pure_sum() ? add_once() : take_turns(), /*as_vectors=*/true);
    } else if (has_one_address) {
      hand_on(access_once(), /*as_vectors=*/false);
    } else {
      hand_on(has_one_base && is_plain_element() ? access_by_shape() : access_apart(),
              /*as_vectors=*/true);
    }
  }

 private:
  Type* common_type() {
    const bool same =
        all_of(group_.members, [&](const Access& a) { return a.type() == first_.type(); });
    return same ? lane_type(first_.type()) : builder_.getIntNTy(8 * first_.bytes());
  }

  void hand_on(const Results& results, bool as_vectors) {
    if (results.empty()) return;
    if (isa<AtomicCmpXchgInst>(first_.instruction())) {
      Value* pair = PoisonValue::get(wide_type(first_.instruction().getType()));
      for (const auto [i, part] : enumerate(results)) {
        pair = builder_.CreateInsertValue(pair, part, i);
      }
      lanes_.define(&first_.instruction(), pair);
      return;
    }
    for (const auto [member, result] : zip(group_.members, results)) {
      if (lanes_.is_uniform(&member.instruction())) {
        member.instruction().replaceAllUsesWith(result);
      } else {
        lanes_.define(&member.instruction(), as_vectors ? result : splat(builder_, result));
      }
    }
  }

  /// Runs `fast` if `test` holds and `slow` otherwise; with no test, only `slow`. A path starts,
  /// and leaves the builder, at the end of a block.
  Results choose(Value* test, Path fast, Path slow, bool is_likely = true) {
    if (test == builder_.getTrue()) return fast();
    BasicBlock* head = builder_.GetInsertBlock();
    BasicBlock* join = head;
    if (builder_.GetInsertPoint() == head->end()) {
      join = BasicBlock::Create(head->getContext(), "", head->getParent(), head->getNextNode());
    } else {
      // Moving the head, not the tail, keeps the work linear in the length of the block.
      head = join->splitBasicBlockBefore(builder_.GetInsertPoint());
      head->getTerminator()->eraseFromParent();
    }

    const auto build = [&](Path path, StringRef name) {
      auto* block = BasicBlock::Create(join->getContext(), name, join->getParent(), join);
      builder_.SetInsertPoint(block);
      const Results results = path();
      return std::tuple(block, results, builder_.CreateBr(join)->getParent());
    };
    const auto [slow_start, slow_results, slow_end] = build(slow, "slow");
    if (!test) {
      BranchInst::Create(slow_start, head);
      builder_.SetInsertPoint(join, join->begin());
      return slow_results;
    }

    const auto [fast_start, fast_results, fast_end] = build(fast, "fast");
    builder_.SetInsertPoint(head);
    builder_.CreateCondBr(
        test, fast_start, slow_start,
        is_likely ? MDBuilder(join->getContext()).createLikelyBranchWeights() : nullptr);
    builder_.SetInsertPoint(join, join->begin());
    Results merged;
    for (const auto [quick, careful] : zip(fast_results, slow_results)) {
      PHINode* phi = builder_.CreatePHI(quick->getType(), 2);
      phi->addIncoming(quick, fast_end);
      phi->addIncoming(careful, slow_end);
      merged.push_back(phi);
    }
    return merged;
  }

  template <typename Made>
  Made* like_the_original(Made* made) {
    made->copyMetadata(first_.instruction(), {LLVMContext::MD_tbaa});
    return made;
  }

  Value* moved_by(Value* offset, std::int64_t bytes) {
    return bytes == 0
               ? offset
               : builder_.CreateAdd(offset, ConstantInt::getSigned(offset->getType(), bytes));
  }

  /// A scalar copy of a member at `offset`. If `tested`, a stray one goes to the stack instead,
  /// gives zero, and is recorded.
  Value* access_one(const Access& member, Value* offset, bool tested, OperandMap read) {
    Instruction* copy = member.instruction().clone();
    Use& pointer = *Access::pointer_of(*copy);
    for (Use& operand : copy->operands()) {
      if (&operand != &pointer) operand = read(operand);
    }
    pointer = builder_.CreatePtrAdd(read(member.base()), offset);
    // Kernels cast to wider types than their pointers are aligned for.
    if (isa<LoadInst, StoreInst>(copy) && !copy->isAtomic()) setLoadStoreAlignment(copy, Align(1));
    Value* is_inside =
        tested ? create_bounds_test(builder_, offset, member.bytes(), read(member.size()))
               : nullptr;
    if (is_inside) {
      Value* sink = context_.temporaries.sink();
      pointer = builder_.CreateSelect(is_inside, pointer, sink);
      copy->dropUnknownNonDebugMetadata();
      builder_.CreateStore(
          builder_.getInt8(1),
          builder_.CreateSelect(is_inside, sink, fault_flag(read(member.object()))));
    }
    builder_.Insert(copy);

    if (copy->isAtomic() && op_of(getUnderlyingObject(member.base())) == Op::arena) {
      uncontended_.push_back(copy);
    }
    if (!is_inside || copy->getType()->isVoidTy()) return copy;
    // A stray compare-exchange succeeds, or a loop around it would never end.
    Constant* stray = Constant::getNullValue(member.type());
    if (isa<AtomicCmpXchgInst>(copy)) stray = ConstantStruct::getAnon({stray, builder_.getTrue()});
    return builder_.CreateSelect(is_inside, copy, stray);
  }

  Value* fault_flag(Value* object) {
    const auto kind =
        static_cast<std::size_t>(first_.writes() ? Fault::stray_write : Fault::stray_read);
    Value* record = context_.kernel.read_launch_pointer(builder_, offsetof(LaunchHeader, faults));
    return builder_.CreatePtrAdd(
        record, builder_.CreateAdd(object, builder_.getInt32(kind * FaultRecord::max_objects)));
  }

  Results access_once() {
    // Of lanes that store to one address, the last wins.
    const auto read = [&](Value* value) {
      if (lanes_.is_uniform(value)) return value;
      // Defined for any mask: this may be hoisted, and a poison index reads the stack unchecked.
      Value* active = builder_.CreateFreeze(lanes_.bits(builder_, first_.active()));
      Value* idle = builder_.CreateBinaryIntrinsic(Intrinsic::ctlz, builder_.CreateOr(active, 1),
                                                   builder_.getTrue());
      Value* last = builder_.CreateSub(builder_.getInt32(simd_width - 1), idle);
      return builder_.CreateBitCast(
          builder_.CreateExtractElement(lanes_.vector(builder_, value), last), value->getType());
    };
    const auto each_member = [&](bool tested) {
      Results results;
      for (const auto [member, delta] : zip(group_.members, group_.deltas)) {
        Value* result = access_one(member, moved_by(first_.offset(), delta), tested, read);
        if (!member.writes()) results.push_back(result);
      }
      return results;
    };
    const auto [low, high] = std::ranges::minmax(group_.deltas);
    Value* test = is_checked_ ? create_bounds_test(builder_, moved_by(first_.offset(), low),
                                                   high - low + first_.bytes(), first_.size())
                              : builder_.getTrue();
    return choose(test, [&] { return each_member(false); }, [&] { return each_member(true); });
  }

  Results each_lane() {
    LaneLoop loop(builder_, lanes_, context_.temporaries, first_.active());
    Value* offset = loop.read(first_.offset());
    for (const auto [member, delta] : zip(group_.members, group_.deltas)) {
      Value* result = access_one(member, moved_by(offset, delta), member.is_checked(),
                                 [&](Value* value) { return loop.read(value); });
      if (isa<AtomicCmpXchgInst>(member.instruction())) {
        loop.yield(builder_.CreateExtractValue(result, 0));
        loop.yield(builder_.CreateExtractValue(result, 1));
      } else if (isa<LoadInst>(member.instruction()) || !member.instruction().use_empty()) {
        loop.yield(result);
      }
    }
    return loop.close();
  }

  Results take_turns() {
    const Results results = choose(nullptr, {}, [&] { return each_lane(); });
    make_uncontended_plain();
    return results;
  }

  /// One core runs a whole threadgroup, so atomics on its memory need no lock.
  void make_uncontended_plain() {
    for (Instruction* atomic : uncontended_) {
      if (auto* update = dyn_cast<AtomicRMWInst>(atomic)) {
        lowerAtomicRMWInst(update);
      } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(atomic)) {
        lowerAtomicCmpXchgInst(exchange);
      }
    }
  }

  bool is_pure_sum() const {
    const auto* update = dyn_cast<AtomicRMWInst>(&first_.instruction());
    return update && update->use_empty() &&
           (update->getOperation() == AtomicRMWInst::Add ||
            update->getOperation() == AtomicRMWInst::FAdd);
  }

  /// All lanes add to one counter, and none looks at the result.
  Results add_once() {
    Value* addend = first_.instruction().getOperand(1);
    Value* total = reduce(builder_, Combiner::add,
                          builder_.CreateSelect(lanes_.vector(builder_, first_.active()),
                                                lanes_.vector(builder_, addend),
                                                Constant::getNullValue(wide_type(element_))));
    first_.instruction().setOperand(1, total);
    access_one(first_, first_.offset(), is_checked_, [](Value* value) { return value; });
    make_uncontended_plain();
    return {};
  }

  Results access_by_shape() {
    Value* offset = first_.offset();
    const Shape& shape = lanes_.shape_of(offset);
    if (!shape.is_known()) return access_if_consecutive();
    const auto plan = plan_runs(shape, group_.deltas, first_.bytes(), first_.writes());
    if (!plan) return access_apart();
    if (first_.writes() && has_gaps(*plan) && !can_mask()) return take_turns();

    const auto starts = map_to_vector(plan->runs, [&](const RunPlan::Run& run) {
      return moved_by(lanes_.scalar(offset, run.lane), run.start);
    });
    return choose(
        can_use_runs(*plan, starts, lanes_.shape_holds(offset)),
        [&] { return access_runs(*plan, starts); }, [&] { return each_lane(); });
  }

  /// Offsets that come from memory or from a choice are still often consecutive, and finding out
  /// costs a fraction of a gather.
  Results access_if_consecutive() {
    Shape consecutive{.block = simd_width};
    for (const auto [lane, offset] : enumerate(consecutive.offsets)) offset = lane * first_.bytes();
    const auto plan = plan_runs(consecutive, group_.deltas, first_.bytes(), first_.writes());
    if (!plan || plan->runs.size() != 1) return access_apart();

    Value* offsets = lanes_.vector(builder_, first_.offset());
    const Results starts{
        builder_.CreateFreeze(builder_.CreateExtractElement(offsets, std::uint64_t{0}))};
    Value* expected = in_shape(builder_, starts[0], consecutive);
    Value* holds = in_all_active_lanes(builder_.CreateICmpEQ(offsets, expected));
    return choose(
        can_use_runs(*plan, starts, holds), [&] { return access_runs(*plan, starts); },
        [&] { return access_apart(); }, /*is_likely=*/false);
  }

  Results access_apart() { return has_gather_or_scatter() ? gather_or_scatter() : take_turns(); }

  Value* in_all_active_lanes(Value* conditions) {
    Value* failures = builder_.CreateLogicalAnd(lanes_.vector(builder_, first_.active()),
                                                builder_.CreateNot(conditions));
    return builder_.CreateNot(builder_.CreateOrReduce(failures));
  }

  bool is_plain_element() const {
    return isPowerOf2_64(first_.bytes()) &&
           first_.instruction().getDataLayout().typeSizeEqualsStoreSize(element_);
  }

  bool has_gaps(const RunPlan& plan) const {
    return plan.runs.size() * plan.length != simd_width * group_.members.size();
  }
  bool can_mask() const {
    return context_.target.isLegalMaskedStore(wide_type(element_), Align(1), 0);
  }
  bool stores_unmasked(const RunPlan& plan) const {
    return !has_gaps(plan) && (is_full_ || !can_mask());
  }

  Value* can_use_runs(const RunPlan& plan, const Results& starts, Value* shape_holds) {
    Value* test = shape_holds;
    // What is known of active lanes says nothing of the others, nor of a run's padding.
    if (is_checked_ || (!first_.writes() && !(is_full_ && plan.is_tight))) {
      for (Value* start : starts) {
        test = builder_.CreateAnd(
            create_bounds_test(builder_, start, plan.length * first_.bytes(), first_.size()), test);
      }
    }
    if (first_.writes() && stores_unmasked(plan) && !is_full_) {
      test = builder_.CreateAnd(builder_.CreateAndReduce(lanes_.vector(builder_, first_.active())),
                                test);
    }
    return test;
  }

  Results access_runs(const RunPlan& plan, const Results& starts) {
    return first_.writes() ? store_runs(plan, starts) : load_runs(plan, starts);
  }

  Value* run_address(Value* start) { return builder_.CreatePtrAdd(first_.base(), start); }

  Results load_runs(const RunPlan& plan, const Results& starts) {
    const bool is_volatile = first_.instruction().isVolatile();
    Value* all = concatenate(builder_, map_to_vector(starts, [&](Value* start) -> Value* {
                               Type* run = FixedVectorType::get(element_, plan.length);
                               return like_the_original(builder_.CreateAlignedLoad(
                                   run, run_address(start), Align(1), is_volatile));
                             }));
    Results results;
    for (const auto [member, places] : zip(group_.members, plan.places)) {
      results.push_back(builder_.CreateBitOrPointerCast(builder_.CreateShuffleVector(all, places),
                                                        wide_type(member.type())));
    }
    return results;
  }

  Value* stored_vector(const Access& member) {
    return builder_.CreateBitOrPointerCast(
        lanes_.vector(builder_, member.instruction().getOperand(0)), wide_type(element_));
  }

  Results store_runs(const RunPlan& plan, const Results& starts) {
    Value* values = concatenate(
        builder_, map_to_vector(group_.members, [&](auto& m) { return stored_vector(m); }));
    Value* active = lanes_.vector(builder_, first_.active());
    const SmallVector<int> all_owners = plan.owners();
    for (const auto [index, start] : enumerate(starts)) {
      const auto owners = ArrayRef(all_owners).slice(index * plan.length, plan.length);
      Value* run = builder_.CreateShuffleVector(values, owners);
      if (stores_unmasked(plan)) {
        like_the_original(builder_.CreateAlignedStore(run, run_address(start), Align(1),
                                                      first_.instruction().isVolatile()));
        continue;
      }
      // Gaps take a lane of the second operand, which is all false.
      const auto lanes = map_to_vector(
          owners, [](int owner) -> int { return owner < 0 ? simd_width : owner % simd_width; });
      Value* mask =
          builder_.CreateShuffleVector(active, Constant::getNullValue(active->getType()), lanes);
      like_the_original(builder_.CreateMaskedStore(run, run_address(start), Align(1), mask));
    }
    return {};
  }

  bool has_gather_or_scatter() const {
    if (!is_plain_element() || first_.instruction().isVolatile()) return false;
    Type* type = wide_type(element_);
    return first_.writes() ? context_.target.isLegalMaskedScatter(type, Align(1))
                           : context_.target.isLegalMaskedGather(type, Align(1));
  }

  Results gather_or_scatter() {
    Value* active = lanes_.vector(builder_, first_.active());
    Value* offsets = lanes_.vector(builder_, first_.offset());
    Value* test = builder_.getTrue();
    if (is_checked_) {
      const auto [low, high] = std::ranges::minmax(group_.deltas);
      Value* inside =
          create_bounds_test(builder_, moved_by(offsets, low), high - low + first_.bytes(),
                             lanes_.vector(builder_, first_.size()));
      test = in_all_active_lanes(inside);
    }
    const auto fast = [&] {
      Value* base =
          lanes_.is_uniform(first_.base()) ? first_.base() : lanes_.vector(builder_, first_.base());
      Results results;
      for (const auto [member, delta] : zip(group_.members, group_.deltas)) {
        Value* pointers =
            builder_.CreatePtrAdd(builder_.CreatePtrAdd(base, builder_.getInt64(delta)), offsets);
        if (member.writes()) {
          like_the_original(
              builder_.CreateMaskedScatter(stored_vector(member), pointers, Align(1), active));
          continue;
        }
        Type* type = wide_type(member.type());
        results.push_back(like_the_original(builder_.CreateMaskedGather(
            type, pointers, Align(1), active, Constant::getNullValue(type))));
      }
      return results;
    };
    return choose(test, fast, [&] { return each_lane(); });
  }

  const WideningContext& context_;
  Lanes& lanes_;
  const AccessGroup& group_;
  const Access& first_;
  IRBuilder<> builder_;
  /// The type in which runs move.
  Type* element_;
  bool is_checked_;
  bool is_full_;
  SmallVector<Instruction*> uncontended_;
};

}  // namespace

void widen_access(const WideningContext& context, const AccessGroup& group) {
  AccessWidener(context, group).run();
}

}  // namespace anymetal::cpu
