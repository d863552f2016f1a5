#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <chrono>
#include <cstdint>

namespace anymetal::cpu {

using Duration = std::chrono::duration<double>;

/// The caller included. The variable ANYMETAL_THREADS overrides the number of usable cores.
unsigned thread_count();

/// Calls `work(begin, end)` on pieces that cover [0, count), on the calling thread and on the pool.
/// `work` must not throw. Work expected to be brief starts on the caller alone, and so does work
/// that finds the pool busy. Returns the time that the caller spent on each item, on average.
Duration parallel_for(std::uint64_t count, Duration expected_per_item,
                      llvm::function_ref<void(std::uint64_t, std::uint64_t)> work);

}  // namespace anymetal::cpu
