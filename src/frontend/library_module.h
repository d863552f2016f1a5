#pragma once

#include "frontend/builtins.h"
#include "frontend/parsed_library.h"
#include "frontend/token_adapter.h"

namespace llvm {
class GlobalVariable;
class Module;
}  // namespace llvm

namespace anymetal {

std::optional<Builtin> builtin_held_by(const llvm::GlobalVariable& variable);

/// Tidies what Clang generated, notes what only the IR shows, and stores it in `library`.
void store_module(llvm::Module& module, const MathPragmas& pragmas, ParsedLibrary& library);

}  // namespace anymetal
