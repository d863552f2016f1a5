#include "cpu/access_groups.h"

#include <llvm/Analysis/ScalarEvolution.h>

namespace anymetal::cpu {
namespace {

using namespace llvm;

constexpr std::size_t max_members = 16;
/// Keeps the search linear in the length of a block.
constexpr std::size_t max_open_groups = 16;

bool may_overlap(const Instruction& a, const Instruction& b) {
  const MDNode* a_memory = a.getMetadata(LLVMContext::MD_tbaa);
  const MDNode* b_memory = b.getMetadata(LLVMContext::MD_tbaa);
  return !a_memory || !b_memory || a_memory == b_memory;
}

class Grouper {
 public:
  Grouper(Lanes& lanes, ScalarEvolution& evolution) : lanes_(lanes), evolution_(evolution) {}

  void visit(BasicBlock& block) {
    open_.clear();
    for (Instruction& instruction : block) {
      if (const auto access = Access::of(instruction)) {
        add(*access);
      } else if (isa<FenceInst>(instruction) || op_of(&instruction) == Op::threadgroup_barrier ||
                 op_of(&instruction) == Op::simdgroup_barrier) {
        open_.clear();
      }
    }
  }

  std::vector<AccessGroup> groups;

 private:
  void add(const Access& access) {
    const auto* joined =
        find_if(open_, [&](std::size_t index) { return join(groups[index], access); });
    const std::size_t own = joined != open_.end() ? *joined : groups.size();
    if (own == groups.size()) {
      groups.push_back({{access}, {0}});
      if (open_.size() == max_open_groups) open_.erase(open_.begin());
      if (reach_of(access) > access.bytes()) open_.push_back(own);
    }
    // No later member may move across this access.
    erase_if(open_, [&](std::size_t index) {
      const Access& other = groups[index].first();
      return index != own && (access.instruction().isAtomic() ||
                              ((access.writes() || other.writes()) &&
                               may_overlap(access.instruction(), other.instruction())));
    });
  }

  /// How many bytes a group of accesses like this may cover in one lane.
  std::uint64_t reach_of(const Access& access) {
    if (access.instruction().isAtomic() || access.instruction().isVolatile()) return 0;
    if (!lanes_.is_uniform(access.base()) || !lanes_.is_uniform(access.size())) return 0;
    const std::uint64_t most = max_members * access.bytes();
    if (lanes_.is_uniform(access.offset())) return access.is_checked() ? most : 0;
    const Shape& shape = lanes_.shape_of(access.offset());
    return shape.is_known() ? std::min<std::uint64_t>(std::abs(shape.offsets[1]), most) : 0;
  }

  bool join(AccessGroup& group, const Access& access) {
    const Access& first = group.first();
    if (first.instruction().getOpcode() != access.instruction().getOpcode() ||
        reach_of(access) == 0 || first.bytes() != access.bytes() || first.base() != access.base() ||
        first.size() != access.size() || first.active() != access.active() ||
        lanes_.is_uniform(first.offset()) != lanes_.is_uniform(access.offset())) {
      return false;
    }
    const auto distance = evolution_.computeConstantDifference(evolution_.getSCEV(access.offset()),
                                                               evolution_.getSCEV(first.offset()));
    if (!distance || distance->abs().uge(reach_of(first)) ||
        distance->abs().urem(access.bytes()) != 0) {
      return false;
    }
    const std::int64_t delta = distance->getSExtValue();
    const auto is_too_far = [&](std::int64_t other) {
      return other == delta || std::abs(other - delta) + access.bytes() > reach_of(first);
    };
    if (any_of(group.deltas, is_too_far)) return false;
    group.members.push_back(access);
    group.deltas.push_back(delta);
    return true;
  }

  Lanes& lanes_;
  ScalarEvolution& evolution_;
  SmallVector<std::size_t> open_;
};

}  // namespace

std::vector<AccessGroup> group_accesses(Function& function, Lanes& lanes,
                                        ScalarEvolution& evolution) {
  Grouper grouper(lanes, evolution);
  for (BasicBlock& block : function) grouper.visit(block);
  return std::move(grouper.groups);
}

}  // namespace anymetal::cpu
