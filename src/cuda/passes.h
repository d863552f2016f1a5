// The GPU's own passes, in the order in which they run. Each file explains its own.
#pragma once

#include "compiler/kernel.h"
#include "compiler/pass_runner.h"

namespace anymetal::cuda {

inline constexpr unsigned global_space = 1;
inline constexpr unsigned shared_space = 3;

void merge_accesses(Kernel& kernel, PassRunner& passes);
void lower_accesses(Kernel& kernel, PassRunner& passes);
void lower_intrinsics(Kernel& kernel);

}  // namespace anymetal::cuda
