// How we reach into Clang to make C++ behave as MSL.
//
// The linker's --wrap sends calls between Clang's object files through the hooks in *_hooks.cpp;
// the build takes the symbols from those files. Each hook must be harmless when applied twice, as
// some linkers also redirect calls within an object file. tests/python/test_front_end.py covers
// each.
#pragma once

namespace clang {
class Decl;
}

// NOLINTBEGIN(bugprone-macro-parentheses,misc-use-internal-linkage)
#define HOOK(symbol, Result, name, ...)                  \
  Result real_##name(__VA_ARGS__) asm("__real_" symbol); \
  Result hook_##name(__VA_ARGS__) asm("__wrap_" symbol); \
  Result hook_##name(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses,misc-use-internal-linkage)

namespace anymetal {

/// Whether a variable or parameter was declared with `thread`, which leaves no trace in its type.
bool is_spelled_thread(const clang::Decl& declaration);

}  // namespace anymetal
