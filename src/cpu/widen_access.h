#pragma once

#include "cpu/access_groups.h"
#include "cpu/lane_loop.h"

namespace llvm {
class TargetTransformInfo;
}

namespace anymetal::cpu {

struct WideningContext {
  Kernel& kernel;
  Lanes& lanes;
  Temporaries& temporaries;
  const llvm::TargetTransformInfo& target;
};

/// Builds the code for a group of accesses, just before its position, and hands on its results.
void widen_access(const WideningContext& context, const AccessGroup& group);

}  // namespace anymetal::cpu
