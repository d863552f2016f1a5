#pragma once

#include "frontend/parsed_library.h"
#include "frontend/token_adapter.h"

namespace llvm {
class Module;
}

namespace anymetal {

/// Tidies what Clang generated, notes what only the IR shows, and stores it in `library`.
void store_module(llvm::Module& module, const MathPragmas& pragmas, ParsedLibrary& library);

}  // namespace anymetal
