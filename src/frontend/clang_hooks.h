#pragma once

namespace clang {
class Decl;
}

namespace anymetal {

/// Whether a variable or parameter was declared with `thread`, which leaves no trace in its type.
bool is_spelled_thread(const clang::Decl& declaration);

}  // namespace anymetal
