#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>

#include "compiler/bounds_program.h"

namespace anymetal {

/// Runs a `BoundsProgram` on launches. Any thread may call it.
class Prover {
 public:
  explicit Prover(BoundsProgram program);

  /// Bit i is set if every obligation on object i holds in this launch.
  std::uint32_t proven_objects(std::span<const std::byte> block);

 private:
  std::uint32_t prove(std::span<const std::byte> block) const;

  BoundsProgram program_;
  std::mutex mutex_;
  /// Each input step with its value in the last launch, since most launches repeat them.
  std::vector<std::pair<RangeStep, std::uint64_t>> inputs_;
  std::optional<std::uint32_t> last_answer_;
};

}  // namespace anymetal
