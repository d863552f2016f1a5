#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "anymetal/device.h"

namespace anymetal {

/// Memory that kernels can reach. It starts as zeros, and lives while any handle or unfinished
/// command refers to it.
class ANYMETAL_API Buffer {
 public:
  Buffer(Device device, std::size_t size, Storage storage = Storage::shared);

  Device device() const { return device_; }
  std::size_t size() const { return size_; }
  Storage storage() const { return storage_; }

  /// Where kernels see it.
  void* address() const { return memory_.get(); }

  /// The host's view. Throws `Error` for private storage: copy it to a shared buffer instead.
  template <typename T = std::byte>
  std::span<T> contents() const {
    return {static_cast<T*>(host_address()), size_ / sizeof(T)};
  }

 private:
  void* host_address() const;

  Device device_;
  std::size_t size_;
  Storage storage_;
  std::shared_ptr<void> memory_;
};

}  // namespace anymetal
