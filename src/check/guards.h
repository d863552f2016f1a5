#pragma once

#include "compiler/kernel.h"
#include "compiler/pass_runner.h"

namespace anymetal {

/// Rewrites each load, store and atomic as an `Access` to the memory that its pointer came from,
/// lays out threadgroup variables, and fills in `kernel.facts`.
void guard_memory(Kernel& kernel, PassRunner& passes);

/// Whether `bytes` at `offset` lie within `size`. Works on scalars and on vectors.
llvm::Value* create_bounds_test(llvm::IRBuilderBase& builder, llvm::Value* offset,
                                std::uint64_t bytes, llvm::Value* size);

}  // namespace anymetal
