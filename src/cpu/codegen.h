#pragma once

#include <cstddef>
#include <cstdint>

#include "compiler/kernel_request.h"

namespace anymetal::cpu {

/// Runs the threadgroups at (x_begin..x_end, y, z), one after another. There must be at least one.
using KernelFunction = void(const std::byte* launch, std::byte* arena, std::byte* frames,
                            std::uint32_t x_begin, std::uint32_t x_end, std::uint32_t y,
                            std::uint32_t z);
inline constexpr const char* kernel_symbol = "anymetal_kernel";

/// What the arena and the frames must be aligned to.
inline constexpr std::size_t scratch_alignment = 64;

enum class Output : std::uint8_t { object, assembly, scalar_ir };

KernelCode compile(const KernelRequest& request, Output output);

}  // namespace anymetal::cpu
