#include "cpu/backend.h"

#include <llvm/Support/MathExtras.h>
#include <unistd.h>

#include <cstring>

#include "anymetal/error.h"
#include "base/text.h"
#include "check/faults.h"
#include "cpu/host.h"
#include "cpu/jit.h"
#include "cpu/thread_pool.h"

namespace anymetal::cpu {
namespace {

/// An H100's, so that what runs there runs here.
constexpr std::uint64_t max_threadgroup_memory = 227 << 10;

struct CpuExecutable final : Executable {
  CpuExecutable(const KernelCode& code, const std::string& name)
      : kernel(code.code), frame_bytes(code.facts.frame_bytes), faults(name, code.facts.objects) {}

  LinkedKernel kernel;
  std::uint64_t frame_bytes;
  FaultReporter faults;
  /// From the last launch; the first assumes the worst.
  std::atomic<Duration> time_per_threadgroup{Duration(1)};
};

/// Zeroed and aligned; large blocks cost nothing until they are touched. Null if there is no room.
std::shared_ptr<void> allocate_zeros(std::size_t size) {
  std::size_t room = llvm::SaturatingAdd(size, scratch_alignment);
  void* start = std::calloc(room, 1);
  if (!start) return nullptr;
  std::shared_ptr<void> owner(start, std::free);
  return {std::move(owner), std::align(scratch_alignment, size, start, room)};
}

/// This thread's memory for one threadgroup at a time, or null.
std::byte* scratch_of_size(std::size_t size) {
  thread_local std::shared_ptr<void> scratch;
  thread_local std::size_t capacity = 0;
  if (size > capacity || !scratch) {
    scratch = allocate_zeros(size);
    capacity = size;
  }
  return static_cast<std::byte*>(scratch.get());
}

class CpuEvent final : public StreamEvent {
 public:
  bool is_complete() const override { return true; }
  void wait() const override {}
  double seconds_since(const StreamEvent& earlier) const override {
    return Duration(time_ - dynamic_cast<const CpuEvent&>(earlier).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

/// Everything runs at once, on the caller's thread.
class CpuStream final : public Stream {
 public:
  void launch(const Launch& launch) override {
    auto& executable = static_cast<CpuExecutable&>(launch.executable);
    FaultRecord faults{};
    launch.header().faults = &faults;
    const std::uint64_t width = launch.header().groups[0];
    const std::uint64_t height = launch.header().groups[1];
    const std::uint64_t arena_bytes = llvm::alignTo(launch.threadgroup_bytes, scratch_alignment);

    std::atomic<bool> lacks_memory = false;
    const auto run_groups = [&](std::uint64_t begin, std::uint64_t end) {
      std::byte* scratch = scratch_of_size(arena_bytes + executable.frame_bytes);
      if (!scratch) lacks_memory = true;
      while (scratch && begin < end) {
        const std::uint64_t row = begin / width;
        const std::uint64_t x = begin % width;
        const std::uint64_t count = std::min(width - x, end - begin);
        executable.kernel.function()(launch.block.data(), scratch, scratch + arena_bytes, x,
                                     x + count, row % height, row / height);
        begin += count;
      }
    };
    const Duration time = parallel_for(width * height * launch.header().groups[2],
                                       executable.time_per_threadgroup, run_groups);
    executable.time_per_threadgroup.store(time, std::memory_order_relaxed);
    if (lacks_memory) {
      throw DeviceError(concat("out of memory: a threadgroup's private arrays need ",
                               executable.frame_bytes, " bytes"));
    }
    executable.faults.report(faults);
  }

  void copy(void* to, const void* from, std::size_t size) override { std::memmove(to, from, size); }
  void wait_for(const StreamEvent& event) override { event.wait(); }
  std::shared_ptr<StreamEvent> record() override { return std::make_shared<CpuEvent>(); }
  void synchronize() override {}
};

DeviceInfo describe_host() {
  const bool dots_bfloat = host_has("avx512bf16") || host_has("bf16");
  DeviceInfo info{
      .kind = DeviceKind::cpu,
      .name = "cpu",
      .description = concat(host().model, host_has("avx512f") ? " with AVX-512"
                                          : host_has("avx2")  ? " with AVX2"
                                                              : ""),
      .architecture = host().model,
      .cores = thread_count(),
      .memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
      .max_threads_per_threadgroup = max_threads_per_threadgroup,
      .max_threadgroup_memory = max_threadgroup_memory,
      .native_half = host_has("avx512fp16") || host_has("fullfp16"),
  };
  if (host_has("avx512vnni") || host_has("avxvnni") || host_has("dotprod")) {
    info.matrix_formats.push_back(ElementType::int8);
  }
  if (host_has("amx-fp16")) info.matrix_formats.push_back(ElementType::float16);
  if (dots_bfloat) info.matrix_formats.push_back(ElementType::bfloat16);
  return info;
}

class CpuBackend final : public Backend {
 public:
  const DeviceInfo& info() const override { return info_; }
  std::string target() const override { return host().model + host().features; }

  KernelCode compile(const KernelRequest& request) const override {
    return cpu::compile(request, Output::object);
  }

  std::unique_ptr<Executable> load(const KernelCode& code, const std::string& kernel) override {
    return std::make_unique<CpuExecutable>(code, kernel);
  }

  std::shared_ptr<void> allocate(std::size_t size, Storage /*storage*/) override {
    auto memory = allocate_zeros(size);
    if (!memory) throw DeviceError(concat("cpu: out of memory for a buffer of ", size, " bytes"));
    return memory;
  }

  std::unique_ptr<Stream> make_stream(std::optional<void*> handle) override {
    if (handle) throw DeviceError("the CPU has no CUDA streams");
    return std::make_unique<CpuStream>();
  }

  void synchronize() override {}
  void report_faults() override {}

 private:
  DeviceInfo info_ = describe_host();
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace anymetal::cpu
