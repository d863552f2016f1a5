// The GPU's own passes, in the order in which they run. Each file explains its own.
#pragma once

#include "compiler/intrinsics.h"
#include "compiler/kernel.h"
#include "compiler/pass_runner.h"

namespace anymetal::cuda {

inline constexpr unsigned global_space = 1;
inline constexpr unsigned shared_space = 3;

void merge_accesses(Kernel& kernel, PassRunner& passes);
void coarsen(Kernel& kernel);
void predicate_small_regions(llvm::Function& entry, std::size_t max_instructions = 64);
void lower_accesses(Kernel& kernel, PassRunner& passes);
void lower_intrinsics(Kernel& kernel);
void overlap_loads(llvm::Function& function, PassRunner& passes);

/// A read of a value bound inline, which is always safe and the same for all threads.
bool is_launch_read(const Access& access, const llvm::Function& entry);

/// A GPU never traps on a division by zero, but LLVM would take it to prove that no lane is
/// inactive.
void protect_inactive_lanes(llvm::Instruction& instruction);

}  // namespace anymetal::cuda
