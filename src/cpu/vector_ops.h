// Single operations on 32 lanes.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/intrinsics.h"
#include "cpu/shapes.h"

namespace anymetal::cpu {

using OperandMap = llvm::function_ref<llvm::Value*(llvm::Value*)>;

/// The type of one lane of a vector. bfloat travels as an integer, which code generators prefer.
llvm::Type* lane_type(llvm::Type* type);
llvm::Type* wide_type(llvm::Type* type);

llvm::Value* splat(llvm::IRBuilderBase& builder, llvm::Value* value);

/// The lanes of an integer whose shape is one block.
llvm::Value* in_shape(llvm::IRBuilderBase& builder, llvm::Value* first_lane, const Shape& shape);

/// A scalar copy of a pure instruction, on other operands, that is safe to run for inactive lanes.
llvm::Value* copy_operation(llvm::IRBuilderBase& builder, llvm::Instruction& instruction,
                            OperandMap operand_for);

/// The vector form of a pure instruction, or null if it has none.
llvm::Value* widen_operation(llvm::IRBuilderBase& builder, llvm::Instruction& instruction,
                             llvm::function_ref<bool(llvm::Value*)> is_uniform,
                             OperandMap vector_of);

/// Joins one or more vectors of one length.
llvm::Value* concatenate(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> vectors);

/// Combines the lanes by halves, which is the order in which a GPU does it.
llvm::Value* reduce(llvm::IRBuilderBase& builder, Combiner combiner, llvm::Value* values);

/// Lane i of the result is lane `sources[i] % 32` of `values`. Both are 32 by 32 bits.
llvm::Value* permute(llvm::IRBuilderBase& builder, llvm::Value* values, llvm::Value* sources);

}  // namespace anymetal::cpu
