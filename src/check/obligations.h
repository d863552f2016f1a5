#pragma once

#include "compiler/kernel.h"

namespace anymetal {

/// Puts in `kernel.facts.bounds` the checks that a launch can make ahead, and drops those of them
/// that the request says it has made.
///
/// Expects: the work of `guard_memory`, and the source's own branches.
void hand_checks_to_launch(Kernel& kernel);

}  // namespace anymetal
