// Why a launch is refused. Each check throws a `LaunchError` that names the kernel and argument.
#pragma once

#include <array>
#include <string>

#include "anymetal/command_queue.h"
#include "compiler/kernel_request.h"

namespace anymetal {

[[noreturn]] void refuse(const KernelInfo& kernel, const std::string& reason);

std::array<std::uint32_t, 3> checked_group_size(const KernelInfo& kernel, Size group_size);

/// Fills in the header's threads and groups.
void check_grid(const KernelInfo& kernel, const Grid& grid, LaunchHeader& header);

/// What can be checked without machine code.
void check_bindings(const KernelInfo& kernel, const ArgumentTable& arguments, Device device);

/// Checks that whatever the code reads is bound, and whatever it writes is writable.
void check_uses(const KernelInfo& kernel, const ArgumentTable& arguments, const KernelFacts& facts);

}  // namespace anymetal
