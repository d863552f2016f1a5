#pragma once

#include <llvm/ADT/ArrayRef.h>

#include "frontend/parsed_library.h"

namespace clang {
class CodeGenerator;
class Decl;
class Sema;
}  // namespace clang

namespace anymetal {

/// Adds the kernels and function constants among top-level declarations to `library`, and reports
/// those that are ill-formed.
void reflect(llvm::ArrayRef<clang::Decl*> declarations, clang::Sema& sema,
             clang::CodeGenerator& generator, ParsedLibrary& library);

}  // namespace anymetal
