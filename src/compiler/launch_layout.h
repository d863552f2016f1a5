// The one block of memory through which a launch reaches its kernel, on either device:
//
//   LaunchHeader | a Slot for each parameter that is not a builtin | the bytes bound inline
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "anymetal/reflection.h"

namespace anymetal {

/// The widest access, and the alignment of inline bytes and threadgroup memory.
inline constexpr std::uint32_t vector_bytes = 16;

/// What each launch demands of a buffer's address.
inline std::uint32_t least_alignment(const Parameter& parameter) {
  const DataType& type = parameter.type;
  return type.element == ElementType::opaque ? std::min(type.alignment, 4U) : size_of(type.element);
}

/// Rounded up, so that shapes and strides of any rank share their code.
inline std::uint16_t inline_room_for(const Parameter& parameter, std::size_t bytes) {
  return std::bit_ceil(std::max<std::size_t>(bytes, parameter.is_reference ? vector_bytes : 64));
}

enum class Fault : std::uint8_t { stray_read, stray_write, misaligned };

/// Kernels store ones here. Objects are numbered by `KernelFacts::objects`.
struct FaultRecord {
  static constexpr unsigned max_objects = 32;
  std::array<std::array<std::uint8_t, max_objects>, 3> seen;
};

/// The most threadgroups that a GPU takes in one launch.
inline constexpr std::array<std::uint64_t, 3> max_groups_at_once{INT32_MAX, UINT16_MAX, UINT16_MAX};

struct LaunchHeader {
  FaultRecord* faults;
  /// On a GPU, set beside any record, so that the host has one byte to poll.
  std::uint8_t* alarm;
  std::array<std::uint32_t, 3> threads;
  std::array<std::uint32_t, 3> groups;
  /// For a grid that takes several such launches.
  std::array<std::uint32_t, 3> first_group;
  std::array<std::uint32_t, 3> padding;
};

struct Slot {
  /// For threadgroup memory, an offset into the arena.
  std::uint64_t address;
  std::uint64_t size;
};

/// What machine code depends on, besides the kernel and its function constants.
struct Specialization {
  enum class Edges : std::uint8_t {
    whole,     ///< The threadgroup size divides the grid.
    masked,    ///< Edge threadgroups keep their layout, and the surplus threads return at once.
    repacked,  ///< Edge threadgroups number their threads by their own size.
  };

  std::array<std::uint32_t, 3> group_size{1, 1, 1};
  Edges edges = Edges::whole;
  /// No two buffers overlap.
  bool disjoint = true;
  /// On a GPU: every buffer is under 2 GiB, and the grid fits one launch.
  bool is_compact = false;
  /// On a GPU: there are threadgroups to spare along x, and the kernel does not tell them apart.
  bool is_wide = false;
  /// On a GPU, bit i says that buffer i starts and ends on a multiple of `vector_bytes`. Only then
  /// may its accesses merge: a merged one could otherwise straddle the end.
  std::uint32_t whole_vectors = 0;
  /// By buffer index: the room for bytes bound inline, or 0 for a buffer.
  std::array<std::uint16_t, max_bindings> inline_room{};

  std::uint32_t threads() const { return group_size[0] * group_size[1] * group_size[2]; }
  std::uint32_t simdgroups() const { return (threads() + simd_width - 1) / simd_width; }

  bool operator==(const Specialization&) const = default;
};

struct LaunchLayout {
  /// Byte offsets, by parameter.
  std::vector<std::uint32_t> slots;
  /// Byte offsets, by buffer index; 0 where the binding is not inline.
  std::array<std::uint32_t, max_bindings> inline_bytes{};
  std::uint32_t size = sizeof(LaunchHeader);

  LaunchLayout(const KernelInfo& kernel, const Specialization& specialization) {
    static_assert(sizeof(LaunchHeader) % vector_bytes == 0);
    for (const Parameter& parameter : kernel.parameters) {
      slots.push_back(size);
      if (parameter.kind != Parameter::Kind::builtin) size += sizeof(Slot);
    }
    for (unsigned index = 0; index < max_bindings; ++index) {
      if (specialization.inline_room[index] != 0) inline_bytes[index] = size;
      size += specialization.inline_room[index];
    }
  }
};

}  // namespace anymetal
