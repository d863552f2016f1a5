#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <optional>

#include "cpu/shapes.h"

namespace anymetal::cpu {

/// How to make a group of accesses as a few runs of consecutive elements, and shuffles.
struct RunPlan {
  struct Run {
    /// The run starts `start` bytes from this lane's offset.
    unsigned lane;
    std::int64_t start;
  };

  llvm::SmallVector<Run, 8> runs;
  /// Elements in each run.
  unsigned length = 0;
  /// No run reaches past the last element that its lanes use.
  bool is_tight = true;
  /// For each member, and each lane: its element, counted through all the runs.
  llvm::SmallVector<llvm::SmallVector<int, simd_width>, 4> places;

  /// For stores, the other way round: for each element, `member * 32 + lane`, or -1 in a gap.
  llvm::SmallVector<int> owners() const;
};

/// The cheapest plan, if one beats a gather or scatter. Stores may not overlap each other.
std::optional<RunPlan> plan_runs(const Shape& offsets, llvm::ArrayRef<std::int64_t> deltas,
                                 unsigned element_bytes, bool is_store);

}  // namespace anymetal::cpu
