#pragma once

#include <clang/Lex/Token.h>

#include <vector>

namespace clang {
class Preprocessor;
}

namespace anymetal {

/// What `#pragma METAL fp` asks for. The strictest request holds for the whole library.
struct MathPragmas {
  bool safe = false;
  bool no_contraction = false;
};

/// Preprocesses the main file and respells MSL's own tokens as C++, keeping their locations:
///
///   device, threadgroup, constant, thread  =>  OpenCL's address space keywords
///   kernel, [[buffer(0)]]                  =>  __attribute__((annotate(...)))
///   1.0, 1.0h, 1.0bf                       =>  float, and Clang's 16-bit floats
std::vector<clang::Token> lex_as_cpp(clang::Preprocessor& preprocessor, MathPragmas& pragmas);

}  // namespace anymetal
