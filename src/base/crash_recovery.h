#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>

namespace anymetal {

/// Runs Clang or LLVM so that nothing they do ends the process: on a thread with a large stack,
/// catching crashes, stack overflow and fatal errors. Exceptions pass through to the caller.
///
/// Returns an empty string, or the reason why the work was abandoned. Its memory then leaks.
[[nodiscard]] std::string run_with_crash_recovery(llvm::function_ref<void()> work);

}  // namespace anymetal
