// What the two devices share in lowering reductions and scans. All 32 lanes run a collective, the
// inactive ones with the combiner's identity, so neither needs a path for partial masks.
#pragma once

#include "compiler/intrinsics.h"

namespace anymetal {

/// The combiner of a reduction or scan.
Combiner combiner_of(const llvm::CallInst& collective);

llvm::Constant* identity_of(Combiner combiner, llvm::Type* type);

llvm::Value* combine(llvm::IRBuilderBase& builder, Combiner combiner, llvm::Value* a,
                     llvm::Value* b);

/// The first operand of a reduction or scan, or the identity where the lane is inactive.
llvm::Value* contribution_to(llvm::IRBuilderBase& builder, llvm::CallInst& collective);

/// Reads a 32-bit value from another lane, whether or not that lane is active.
llvm::Value* read_lane(llvm::IRBuilderBase& builder, llvm::Value* value, llvm::Value* lane);

/// Replaces scans by shuffles, and resolves `Op::never`. Call it once masks are final.
void lower_shared_intrinsics(llvm::Function& function);

}  // namespace anymetal
