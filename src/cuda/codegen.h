#pragma once

#include <string>

#include "compiler/kernel_request.h"

namespace anymetal::cuda {

/// Compute capabilities, as major * 10 + minor. Later GPUs run the PTX of the newest.
inline constexpr int oldest_architecture = 80;
inline constexpr int newest_architecture = 90;

/// The kernel's name in PTX, which is what profilers show.
std::string symbol_for(const std::string& kernel);

/// PTX for blocks of `32 * simdgroups` threads along x, with the launch block as their parameter
/// and the arena as their dynamic shared memory.
KernelCode compile_to_ptx(const KernelRequest& request, int architecture);

}  // namespace anymetal::cuda
