#include "anymetal/command_queue.h"

#include <llvm/Support/MathExtras.h>

#include <deque>
#include <mutex>

#include "anymetal/error.h"
#include "base/text.h"
#include "runtime/launch_checks.h"
#include "runtime/pipeline_state.h"

namespace anymetal {

class QueueState {
 public:
  QueueState(Device device, std::optional<void*> handle)
      : device(device), stream(device.backend().make_stream(handle)) {}

  ~QueueState() {
    try {
      if (!in_flight_.empty()) in_flight_.back().end->wait();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a failed device uses no buffers
    }
  }

  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;

  /// Marks the end of what has been submitted, and keeps its buffers alive until then.
  std::shared_ptr<StreamEvent> hold_until_done(std::vector<Buffer> buffers) {
    const std::scoped_lock lock(holding_);
    auto end = stream->record();
    if (!buffers.empty()) in_flight_.push_back({end, std::move(buffers)});
    release_finished_locked();
    return end;
  }

  void release_finished() {
    const std::scoped_lock lock(holding_);
    release_finished_locked();
  }

  PreparedLaunch prepare(const Pipeline& pipeline, const ArgumentTable& arguments,
                         const Grid& grid) const {
    if (pipeline.device() != device) {
      refuse(pipeline.kernel(), concat("its pipeline is for ", pipeline.device().info().name,
                                       ", but the queue is on ", device.info().name));
    }
    return pipeline.state().prepare(arguments, grid);
  }

  const Device device;
  const std::unique_ptr<Stream> stream;
  /// Keeps the commands of two threads' commits apart. A warning's handler may launch too.
  std::recursive_mutex committing;

 private:
  struct InFlight {
    std::shared_ptr<StreamEvent> end;
    std::vector<Buffer> buffers;
  };

  void release_finished_locked() {
    while (!in_flight_.empty() && in_flight_.front().end->is_complete()) in_flight_.pop_front();
  }

  std::mutex holding_;
  std::deque<InFlight> in_flight_;
};

namespace {

void append_buffers(const ArgumentTable& arguments, std::vector<Buffer>& buffers) {
  for (const auto& [index, buffer] : arguments.buffers()) buffers.push_back(buffer);
}

void check_range(const Buffer& buffer, std::size_t offset, std::size_t size, Device device) {
  if (offset > buffer.size() || size > buffer.size() - offset) {
    throw LaunchError(concat("copy: ", size, " bytes at offset ", offset,
                             " do not fit a buffer of ", buffer.size()));
  }
  if (buffer.device() != device &&
      (buffer.storage() != Storage::shared || buffer.device() != Device::cpu())) {
    throw LaunchError(concat("copy: a queue on ", device.info().name, " cannot reach a buffer on ",
                             buffer.device().info().name));
  }
}

}  // namespace

Grid Grid::of_threadgroups(Size threadgroups, Size group_size) {
  // An empty threadgroup is an error to report, not an empty grid.
  const auto times = [](std::uint64_t groups, std::uint64_t size) {
    return llvm::SaturatingMultiply(groups, std::max<std::uint64_t>(size, 1));
  };
  return {{times(threadgroups.x, group_size.x), times(threadgroups.y, group_size.y),
           times(threadgroups.z, group_size.z)},
          group_size};
}

bool Event::is_complete() const { return event_->is_complete(); }

void Event::wait() const {
  event_->wait();
  device_.backend().report_faults();
}

double Event::seconds_since(const Event& earlier) const {
  if (earlier.device_ != device_) throw Error("events of two devices have no common clock");
  earlier.wait();
  wait();
  return event_->seconds_since(*earlier.event_);
}

CommandQueue::CommandQueue(Device device)
    : state_(std::make_shared<QueueState>(device, std::nullopt)) {}

CommandQueue::CommandQueue(Device device, void* stream)
    : state_(std::make_shared<QueueState>(device, stream)) {}

Device CommandQueue::device() const { return state_->device; }

void CommandQueue::dispatch(const Pipeline& pipeline, const ArgumentTable& arguments,
                            const Grid& grid) const {
  device().backend().report_faults();
  PreparedLaunch launch = state_->prepare(pipeline, arguments, grid);
  {
    const std::scoped_lock lock(state_->committing);
    launch.run(*state_->stream);
  }
  if (arguments.buffers().empty()) return;
  std::vector<Buffer> buffers;
  append_buffers(arguments, buffers);
  state_->hold_until_done(std::move(buffers));
}

void CommandQueue::synchronize() const {
  {
    const std::scoped_lock after_commits_under_way(state_->committing);
  }
  state_->stream->synchronize();
  state_->release_finished();
  device().backend().report_faults();
}

void CommandBuffer::dispatch(const Pipeline& pipeline, const ArgumentTable& arguments,
                             const Grid& grid) {
  commands_.emplace_back([pipeline, launch = queue_.state_->prepare(pipeline, arguments, grid)](
                             Stream& stream) mutable { launch.run(stream); });
  append_buffers(arguments, buffers_);
}

void CommandBuffer::copy(const Buffer& from, std::size_t from_offset, const Buffer& to,
                         std::size_t to_offset, std::size_t size) {
  check_range(from, from_offset, size, queue_.device());
  check_range(to, to_offset, size, queue_.device());
  const std::byte* source = static_cast<const std::byte*>(from.address()) + from_offset;
  std::byte* destination = static_cast<std::byte*>(to.address()) + to_offset;
  if (from.address() == to.address() && source < destination + size &&
      destination < source + size) {
    throw LaunchError("copy: the two ranges overlap");
  }
  commands_.emplace_back([=](Stream& stream) { stream.copy(destination, source, size); });
  buffers_.insert(buffers_.end(), {from, to});
}

void CommandBuffer::wait_for(const Event& event) {
  commands_.emplace_back([event](Stream& stream) { stream.wait_for(*event.event_); });
}

Event CommandBuffer::commit() {
  QueueState& queue = *queue_.state_;
  queue.device.backend().report_faults();
  const auto commands = std::exchange(commands_, {});
  auto buffers = std::exchange(buffers_, {});

  const std::scoped_lock lock(queue.committing);
  // As on a GPU, where the host learns of it later, a stray write does not stop later commands.
  std::exception_ptr first_error;
  for (const auto& command : commands) {
    try {
      command(*queue.stream);
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  auto end = queue.hold_until_done(std::move(buffers));
  if (first_error) std::rethrow_exception(first_error);
  return {queue.device, std::move(end)};
}

}  // namespace anymetal
