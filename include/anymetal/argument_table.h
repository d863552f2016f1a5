#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "anymetal/buffer.h"
#include "anymetal/reflection.h"

namespace anymetal {

/// What a dispatch binds, by index. A dispatch copies it, so it can be changed and used again.
class ANYMETAL_API ArgumentTable {
 public:
  /// The most that one dispatch can take through `set_bytes`.
  static constexpr std::size_t max_inline_bytes = 4096;

  struct Binding {
    enum class Kind : std::uint8_t { none, writable, read_only, bytes };

    Kind kind = Kind::none;
    std::uintptr_t address = 0;  ///< For `bytes`, an offset into `inline_bytes()`.
    std::size_t size = 0;
  };

  ArgumentTable& set_buffer(unsigned index, const Buffer& buffer, std::size_t offset = 0);

  /// Binds the caller's own memory, which must be on the dispatch's device and outlive its run.
  ArgumentTable& set_memory(unsigned index, void* address, std::size_t size);
  ArgumentTable& set_memory(unsigned index, const void* address, std::size_t size);

  /// Binds a copy of a few bytes, which the kernel can only read.
  ArgumentTable& set_bytes(unsigned index, std::span<const std::byte> bytes);

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  ArgumentTable& set_value(unsigned index, const T& value) {
    return set_bytes(index, std::as_bytes(std::span(&value, 1)));
  }

  ArgumentTable& set_threadgroup_memory(unsigned index, std::size_t size);

  const Binding& binding(unsigned index) const { return bindings_.at(index); }
  std::span<const std::byte> inline_bytes() const { return inline_bytes_; }
  std::size_t threadgroup_memory(unsigned index) const { return threadgroup_memory_.at(index); }
  /// Bit i is set if index i was given.
  std::uint32_t bound_buffers() const { return bound_buffers_; }
  std::uint32_t bound_threadgroup_memory() const { return bound_threadgroup_memory_; }
  const std::vector<std::pair<unsigned, Buffer>>& buffers() const { return buffers_; }

 private:
  ArgumentTable& bind(unsigned index, Binding binding);

  std::array<Binding, max_bindings> bindings_{};
  std::array<std::size_t, max_bindings> threadgroup_memory_{};
  std::uint32_t bound_buffers_ = 0;
  std::uint32_t bound_threadgroup_memory_ = 0;
  std::vector<std::byte> inline_bytes_;
  std::vector<std::pair<unsigned, Buffer>> buffers_;
};

}  // namespace anymetal
