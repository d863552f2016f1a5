// What goes into, and comes out of, the compilation of one kernel for one device.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/bounds_program.h"
#include "compiler/launch_layout.h"
#include "frontend/parsed_library.h"

namespace anymetal {

/// The bytes of each function constant that is set, by symbol.
using ConstantBytes = std::map<std::string, std::string>;

struct KernelRequest {
  const ParsedLibrary& library;
  const KernelInfo& kernel;
  const ConstantBytes& constants;
  Specialization specialization;
  bool guards = true;
  /// What `Prover` found. Without it, a device that has obligations for the launch gives only
  /// facts.
  std::optional<std::uint32_t> proven_objects;
};

/// What a launch must know about the code.
struct KernelFacts {
  /// Of `threadgroup` variables, which come first in the arena.
  std::uint64_t threadgroup_bytes = 0;
  /// On the CPU: private arrays and the values that cross barriers, for all simdgroups.
  std::uint64_t frame_bytes = 0;
  /// On a GPU: how many neighbours along x one block runs.
  std::uint32_t groups_per_block = 1;
  /// Bit i stands for index i.
  std::uint32_t used_buffers = 0;
  std::uint32_t written_buffers = 0;
  std::uint32_t used_threadgroup_memory = 0;
  /// The names of the memories that a `FaultRecord` can blame.
  std::vector<std::string> objects;
  BoundsProgram bounds;
};

struct KernelCode {
  std::string code;
  KernelFacts facts;
};

}  // namespace anymetal
