// What the runtime needs of a device. The CPU and CUDA devices each implement it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "anymetal/device_info.h"
#include "compiler/kernel_request.h"

namespace anymetal {

/// One kernel's machine code, loaded.
class Executable {
 public:
  virtual ~Executable() = default;
};

struct Launch {
  Executable& executable;
  /// As `LaunchLayout` describes. The device fills in where faults go, and the first group.
  std::span<std::byte> block;
  std::uint32_t simdgroups;
  std::uint64_t threadgroup_bytes;

  LaunchHeader& header() const { return *reinterpret_cast<LaunchHeader*>(block.data()); }
};

/// A point in a stream.
class StreamEvent {
 public:
  virtual ~StreamEvent() = default;

  virtual bool is_complete() const = 0;
  virtual void wait() const = 0;
  /// Both events are complete, and of one device.
  virtual double seconds_since(const StreamEvent& earlier) const = 0;
};

/// Work that runs in order. Any thread may add to it.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void launch(const Launch& launch) = 0;
  virtual void copy(void* to, const void* from, std::size_t size) = 0;
  /// Takes an event of any device.
  virtual void wait_for(const StreamEvent& event) = 0;
  virtual std::shared_ptr<StreamEvent> record() = 0;
  virtual void synchronize() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& info() const = 0;

  /// Differs whenever compiled code would.
  virtual std::string target() const = 0;
  virtual KernelCode compile(const KernelRequest& request) const = 0;
  virtual std::unique_ptr<Executable> load(const KernelCode& code, const std::string& kernel) = 0;

  /// Zeroed, and aligned for any type.
  virtual std::shared_ptr<void> allocate(std::size_t size, Storage storage) = 0;

  /// A new stream, or one for a handle that the caller owns.
  virtual std::unique_ptr<Stream> make_stream(std::optional<void*> handle) = 0;
  virtual void synchronize() = 0;
  /// Reports the faults of kernels that ran after their launches had returned. Does not wait.
  virtual void report_faults() = 0;
};

}  // namespace anymetal
