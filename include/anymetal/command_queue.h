#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "anymetal/argument_table.h"
#include "anymetal/pipeline.h"

namespace anymetal {

class Stream;
class StreamEvent;
class QueueState;

/// How many threads a dispatch runs, and in what threadgroups.
struct Grid {
  /// Threadgroups at the far edges shrink if `group_size` does not divide `threads`.
  Size threads;
  Size group_size;

  ANYMETAL_API static Grid of_threadgroups(Size threadgroups, Size group_size);
};

/// The end of a committed command buffer.
class ANYMETAL_API Event {
 public:
  bool is_complete() const;
  /// Throws `LaunchError` if a kernel on the device made a stray write.
  void wait() const;
  /// The device's time between two events of one device; waits for both.
  double seconds_since(const Event& earlier) const;

 private:
  friend class CommandBuffer;
  Event(Device device, std::shared_ptr<StreamEvent> event)
      : device_(device), event_(std::move(event)) {}

  Device device_;
  std::shared_ptr<StreamEvent> event_;
};

/// Runs command buffers in the order of their commits: on a stream of its own on a GPU, and before
/// `commit` returns on the CPU.
class ANYMETAL_API CommandQueue {
 public:
  explicit CommandQueue(Device device);
  /// A queue on someone else's `CUstream`, which it does not own.
  CommandQueue(Device device, void* stream);

  Device device() const;

  /// Commits a single dispatch.
  void dispatch(const Pipeline& pipeline, const ArgumentTable& arguments, const Grid& grid) const;

  /// Waits for all that was committed. Throws `LaunchError` if a kernel made a stray write.
  void synchronize() const;

 private:
  friend class CommandBuffer;

  std::shared_ptr<QueueState> state_;
};

/// A list of commands, each checked as it is added. None runs before `commit`.
class ANYMETAL_API CommandBuffer {
 public:
  explicit CommandBuffer(CommandQueue queue) : queue_(std::move(queue)) {}

  void dispatch(const Pipeline& pipeline, const ArgumentTable& arguments, const Grid& grid);
  void copy(const Buffer& from, std::size_t from_offset, const Buffer& to, std::size_t to_offset,
            std::size_t size);
  /// Later commands start after the event, which may belong to any queue or device.
  void wait_for(const Event& event);

  /// Submits the commands and leaves the list empty.
  Event commit();

 private:
  CommandQueue queue_;
  std::vector<std::function<void(Stream&)>> commands_;
  std::vector<Buffer> buffers_;
};

}  // namespace anymetal
