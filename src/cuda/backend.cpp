#include "cuda/backend.h"

#include <llvm/Support/MathExtras.h>

#include <array>
#include <cstring>

#include "anymetal/error.h"
#include "base/text.h"
#include "cuda/codegen.h"
#include "cuda/modules.h"

namespace anymetal::cuda {
namespace {

/// How much freed memory the pool keeps for reuse; the rest goes back for frameworks to use.
constexpr std::uint64_t pool_reserve = std::uint64_t{1} << 30;

struct CudaExecutable final : Executable {
  explicit CudaExecutable(std::shared_ptr<const LoadedKernel> kernel) : kernel(std::move(kernel)) {}

  std::shared_ptr<const LoadedKernel> kernel;
};

class CudaEvent final : public StreamEvent {
 public:
  explicit CudaEvent(StreamHandle stream) {
    check(driver().create_event(&handle_, 0), "create an event");
    check(driver().record_event(handle_, stream), "record an event");
  }
  ~CudaEvent() override { driver().destroy_event(handle_); }

  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  EventHandle handle() const { return handle_; }

  bool is_complete() const override { return driver().query_event(handle_) != not_ready; }
  void wait() const override { check(driver().synchronize_event(handle_), "wait for the GPU"); }
  double seconds_since(const StreamEvent& earlier) const override {
    float milliseconds = 0;
    check(driver().elapsed_milliseconds(&milliseconds,
                                        dynamic_cast<const CudaEvent&>(earlier).handle_, handle_),
          "time two events");
    return milliseconds / 1e3;
  }

 private:
  EventHandle handle_ = nullptr;
};

class CudaStream final : public Stream {
 public:
  CudaStream(ContextHandle context, std::optional<void*> foreign)
      : context_(context),
        handle_(static_cast<StreamHandle>(foreign.value_or(nullptr))),
        is_owned_(!foreign) {
    if (!is_owned_) return;
    const ContextScope scope(context_);
    check(driver().create_stream(&handle_, stream_non_blocking), "create a stream");
  }
  ~CudaStream() override {
    if (is_owned_) driver().destroy_stream(handle_);
  }

  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  StreamHandle handle() const { return handle_; }

  void launch(const Launch& launch) override {
    const LoadedKernel& kernel = *static_cast<CudaExecutable&>(launch.executable).kernel;
    LaunchHeader& header = launch.header();
    header.faults = kernel.faults;
    header.alarm = kernel.alarm;
    void* parameter = launch.block.data();

    const ContextScope scope(context_);
    const auto blocks = [&](unsigned axis) {
      return std::min<std::uint64_t>(header.groups[axis] - header.first_group[axis],
                                     max_groups_at_once[axis]);
    };
    const auto advance = [&] {
      for (unsigned axis = 0; axis < 3; ++axis) {
        header.first_group[axis] += blocks(axis);
        if (header.first_group[axis] < header.groups[axis]) return true;
        header.first_group[axis] = 0;
      }
      return false;
    };
    do {
      check(driver().launch(kernel.function, llvm::divideCeil(blocks(0), kernel.groups_per_block),
                            blocks(1), blocks(2), launch.simdgroups * simd_width, 1, 1,
                            launch.threadgroup_bytes, handle_, &parameter, nullptr),
            "launch a kernel");
    } while (advance());
  }

  void copy(void* to, const void* from, std::size_t size) override {
    const ContextScope scope(context_);
    check(driver().copy(to, from, size, handle_), "copy a buffer");
  }

  void wait_for(const StreamEvent& event) override {
    // The CPU's events are complete from the start.
    if (const auto* own = dynamic_cast<const CudaEvent*>(&event)) {
      const ContextScope scope(context_);
      check(driver().stream_wait_event(handle_, own->handle(), 0), "wait for an event");
    }
  }

  std::shared_ptr<StreamEvent> record() override {
    const ContextScope scope(context_);
    return std::make_shared<CudaEvent>(handle_);
  }

  void synchronize() override {
    const ContextScope scope(context_);
    check(driver().synchronize_stream(handle_), "wait for the GPU");
  }

 private:
  ContextHandle context_;
  StreamHandle handle_;
  bool is_owned_;
};

int attribute_of(Ordinal device, DeviceAttribute attribute) {
  int value = 0;
  check(driver().device_attribute(&value, attribute, device), "query the GPU");
  return value;
}

int architecture_of(Ordinal device) {
  return 10 * attribute_of(device, DeviceAttribute::major) +
         attribute_of(device, DeviceAttribute::minor);
}

DeviceInfo describe(Ordinal device) {
  if (device < 0 || device >= device_count()) {
    throw DeviceError(
        concat("there is no cuda:", device, "; the driver shows ", device_count(), " GPU(s)"));
  }
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size() - 1, device), "query the GPU");
  std::size_t memory = 0;
  check(driver().device_memory(&memory, device), "query the GPU");
  if (architecture_of(device) < oldest_architecture) {
    throw DeviceError(concat(name.data(), " is sm_", architecture_of(device), ", and sm_",
                             oldest_architecture, " or later is needed"));
  }
  return {
      .kind = DeviceKind::cuda,
      .index = device,
      .name = concat("cuda:", device),
      .description = name.data(),
      .architecture = concat("sm_", architecture_of(device)),
      .cores = static_cast<unsigned>(attribute_of(device, DeviceAttribute::multiprocessors)),
      .memory = memory,
      .max_threads_per_threadgroup = max_threads_per_threadgroup,
      .max_threadgroup_memory =
          static_cast<std::uint64_t>(attribute_of(device, DeviceAttribute::max_shared_memory)),
      .native_half = true,
      .native_bfloat = true,
      .matrix_formats = {ElementType::int8, ElementType::float16, ElementType::bfloat16},
  };
}

/// Listing a GPU costs none of its memory: the context comes with the first real use.
class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(Ordinal device) : info_(describe(device)) {}

  const DeviceInfo& info() const override { return info_; }

  std::string target() const override {
    int version = 0;
    driver().version(&version);
    return concat(info_.architecture, " driver ", version);
  }

  KernelCode compile(const KernelRequest& request) const override {
    KernelCode code = compile_to_ptx(request, architecture_of(info_.index));
    if (code.code.empty()) return code;
    const ContextScope scope(session().context);
    code.code = assemble(code.code);
    return code;
  }

  std::unique_ptr<Executable> load(const KernelCode& code, const std::string& kernel) override {
    Modules& modules = session().modules;
    if (modules.has_many_retired()) modules.synchronize();
    return std::make_unique<CudaExecutable>(
        modules.load(code, kernel, info_.max_threadgroup_memory));
  }

  std::shared_ptr<void> allocate(std::size_t size, Storage storage) override {
    Session& own = session();
    const ContextScope scope(own.context);
    const std::string action = concat("allocate ", size, " bytes on ", info_.name);
    size = std::max<std::size_t>(size, 1);
    void* memory = nullptr;
    if (storage == Storage::shared) {
      check(driver().allocate_host(&memory, size, host_portable_and_mapped), action);
      return {std::memset(memory, 0, size), [&own](void* freed) {
                const ContextScope scope(own.context);
                driver().free_host(freed);
              }};
    }

    // Queues hold a buffer until its last use is over, so this stream needs no order with them.
    check(driver().allocate_from_pool(&memory, size, own.pool, own.allocations.handle()), action);
    std::shared_ptr<void> owner(memory, [&own](void* freed) {
      const ContextScope scope(own.context);
      driver().free_to_pool(freed, own.allocations.handle());
    });
    check(driver().fill(memory, 0, size, own.allocations.handle()), action);
    own.allocations.synchronize();
    return owner;
  }

  std::unique_ptr<Stream> make_stream(std::optional<void*> handle) override {
    return std::make_unique<CudaStream>(session().context, handle);
  }

  void synchronize() override {
    if (Session* started = session_) started->modules.synchronize();
  }

  void report_faults() override {
    if (Session* started = session_) started->modules.report_faults();
  }

 private:
  struct Session {
    explicit Session(Ordinal device)
        : context(primary_context(device)), modules(context), allocations(context, std::nullopt) {
      const ContextScope scope(context);
      const PoolProperties properties{.location = device};
      check(driver().create_pool(&pool, &properties), "create a memory pool");
      std::uint64_t reserve = pool_reserve;
      check(driver().set_pool_attribute(pool, pool_release_threshold, &reserve),
            "create a memory pool");
    }

    static ContextHandle primary_context(Ordinal device) {
      ContextHandle context = nullptr;
      check(driver().retain_primary_context(&context, device), "open the GPU");
      return context;
    }

    ContextHandle context;
    Modules modules;
    CudaStream allocations;
    PoolHandle pool = nullptr;
  };

  /// Never destroyed: the driver may be gone by the time that static objects are.
  Session& session() const {
    const std::scoped_lock lock(mutex_);
    if (!session_) session_ = new Session(info_.index);
    return *session_;
  }

  DeviceInfo info_;
  mutable std::mutex mutex_;
  mutable std::atomic<Session*> session_ = nullptr;
};

}  // namespace

int device_count() {
  int count = 0;
  check(driver().device_count(&count), "count the GPUs");
  return count;
}

std::unique_ptr<Backend> make_backend(int index) { return std::make_unique<CudaBackend>(index); }

}  // namespace anymetal::cuda
