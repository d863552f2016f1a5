#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <unordered_map>

#include "anymetal/library.h"
#include "compiler/kernel_request.h"

namespace anymetal {

struct Library::State {
  ParsedLibrary parsed;
  bool guards = true;
  /// Names all that the library contributes to machine code.
  std::string identity;
  std::unordered_map<std::string_view, const KernelInfo*> kernels_by_name;

  /// Throws `LaunchError` for a value that does not fit its constant.
  ConstantBytes encode_constants(const KernelInfo& kernel, const FunctionConstants& values) const;
};

/// Runs a device's compiler, and turns its crashes into a `CompileError`.
KernelCode compile_safely(const KernelInfo& kernel, llvm::function_ref<KernelCode()> compile);

}  // namespace anymetal
