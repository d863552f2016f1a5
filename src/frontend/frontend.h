// MSL to LLVM IR, through stock Clang. docs/architecture.md explains the recipe.
#pragma once

#include <string>
#include <string_view>

#include "anymetal/options.h"
#include "frontend/parsed_library.h"

namespace anymetal {

/// Throws `CompileError`. `prelude` is the result of `precompile_prelude`.
ParsedLibrary parse_library(std::string_view source, const std::string& name,
                            const CompileOptions& options, std::string_view prelude);

/// Parses the standard headers into a precompiled header. The build does this once.
std::string precompile_prelude();

}  // namespace anymetal
