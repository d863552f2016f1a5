// The CPU's own passes, in the order in which they run. Each file explains its own.
#pragma once

#include "compiler/kernel.h"
#include "compiler/pass_runner.h"

namespace anymetal::cpu {

void legalize(Kernel& kernel, PassRunner& passes);
void lay_out_private_memory(Kernel& kernel);
void separate_inductions(llvm::Function& function);
void widen(Kernel& kernel, PassRunner& passes);
/// Replaces the entry by a `KernelFunction`.
llvm::Function& loop_over_simdgroups(Kernel& kernel);

}  // namespace anymetal::cpu
