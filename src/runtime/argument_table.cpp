#include "anymetal/argument_table.h"

#include "anymetal/error.h"
#include "base/text.h"

namespace anymetal {
namespace {

std::uint32_t bit_for(unsigned index) {
  if (index >= max_bindings) {
    throw LaunchError(concat("binding index ", index, " is over ", max_bindings - 1));
  }
  return 1U << index;
}

}  // namespace

ArgumentTable& ArgumentTable::bind(unsigned index, Binding binding) {
  bound_buffers_ |= bit_for(index);
  const Binding before = std::exchange(bindings_[index], binding);
  std::erase_if(buffers_, [&](const auto& held) { return held.first == index; });

  // Closes the gap, so that a table that is used again and again does not grow.
  if (before.kind == Binding::Kind::bytes) {
    const auto gap = inline_bytes_.begin() + static_cast<std::ptrdiff_t>(before.address);
    inline_bytes_.erase(gap, gap + static_cast<std::ptrdiff_t>(before.size));
    for (Binding& other : bindings_) {
      if (other.kind == Binding::Kind::bytes && other.address > before.address) {
        other.address -= before.size;
      }
    }
  }
  return *this;
}

ArgumentTable& ArgumentTable::set_buffer(unsigned index, const Buffer& buffer, std::size_t offset) {
  if (offset > buffer.size()) {
    throw LaunchError(concat("argument ", index, ": offset ", offset, " is past the buffer's ",
                             buffer.size(), " bytes"));
  }
  Buffer held = buffer;
  set_memory(index, static_cast<std::byte*>(held.address()) + offset, held.size() - offset);
  buffers_.emplace_back(index, std::move(held));
  return *this;
}

ArgumentTable& ArgumentTable::set_memory(unsigned index, void* address, std::size_t size) {
  return bind(index, {Binding::Kind::writable, reinterpret_cast<std::uintptr_t>(address), size});
}

ArgumentTable& ArgumentTable::set_memory(unsigned index, const void* address, std::size_t size) {
  return bind(index, {Binding::Kind::read_only, reinterpret_cast<std::uintptr_t>(address), size});
}

ArgumentTable& ArgumentTable::set_bytes(unsigned index, std::span<const std::byte> bytes) {
  bind(index, {Binding::Kind::bytes, inline_bytes_.size(), bytes.size()});
  inline_bytes_.reserve(64);
  inline_bytes_.insert(inline_bytes_.end(), bytes.begin(), bytes.end());
  return *this;
}

ArgumentTable& ArgumentTable::set_threadgroup_memory(unsigned index, std::size_t size) {
  bound_threadgroup_memory_ |= bit_for(index);
  threadgroup_memory_[index] = size;
  return *this;
}

}  // namespace anymetal
