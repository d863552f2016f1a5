// The passes that both devices share, in the order in which they run. Each file explains its own.
#pragma once

#include <llvm/IR/IntrinsicInst.h>

#include "compiler/kernel.h"
#include "compiler/pass_runner.h"

namespace anymetal {

/// Runs the passes below. Leaves `kernel.entry` as the only function: optimised code for one
/// thread, with no calls but intrinsics and no aggregate copies.
void prepare(Kernel& kernel, PassRunner& passes);

void bind_function_constants(Kernel& kernel);
void apply_metal_semantics(Kernel& kernel, llvm::Function& function);
void keep_collectives_in_their_loops(Kernel& kernel);
void build_entry(Kernel& kernel);
void inline_everything(Kernel& kernel, PassRunner& passes);
void localize_variables(Kernel& kernel);
/// Returns whether it unrolled any.
bool unroll_loops(Kernel& kernel, PassRunner& passes);
void hide_tables(llvm::Module& module, bool hidden);
void promote_to_values(llvm::Function& function, PassRunner& passes);
/// An undefined offset could be one value where it is tested and another where it is used.
void define_undefined_values(llvm::Function& function);
/// All of them, or those that `is_wanted`.
void expand_memory_copies(llvm::Function& function,
                          llvm::function_ref<bool(const llvm::MemIntrinsic&)> is_wanted = nullptr);
void tag_distinct_memories(Kernel& kernel);

/// For a division that inactive lanes run too. The optimiser drops the protection of a divisor that
/// active lanes have tested; it never makes a signed division by -1, so that is left only there
/// too.
llvm::Value* harmless_divisor(llvm::IRBuilderBase& builder, unsigned opcode, llvm::Value* divisor);

/// The empty variable to which accesses go that are known to be stray.
inline constexpr llvm::StringLiteral nowhere_name = "anymetal.nowhere";

}  // namespace anymetal
