#include "cuda/modules.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <array>

#include "anymetal/error.h"
#include "cuda/codegen.h"

namespace anymetal::cuda {
namespace {

constexpr std::size_t records_per_allocation = 512;
constexpr std::ptrdiff_t max_retired = 256;

/// Clears only the flags that it has seen, as a running kernel may be setting others.
FaultRecord take_faults(FaultRecord& live) {
  FaultRecord taken{};
  for (std::size_t kind = 0; kind < live.seen.size(); ++kind) {
    for (std::size_t object = 0; object < FaultRecord::max_objects; ++object) {
      const std::atomic_ref flag(live.seen[kind][object]);
      if (flag.load() != 0) taken.seen[kind][object] = flag.exchange(0);
    }
  }
  return taken;
}

}  // namespace

std::string assemble(const std::string& ptx) {
  std::array<char, 4096> log{};
  std::array options{jit_error_log, jit_error_log_size};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers this way
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  LinkHandle link = nullptr;
  check(driver().create_link(options.size(), options.data(), values.data(), &link),
        "start the PTX assembler");
  const llvm::scope_exit destroy([&] { driver().destroy_link(link); });

  void* code = nullptr;
  std::size_t size = 0;
  Result result = driver().add_to_link(link, jit_input_ptx, ptx.c_str(), ptx.size() + 1, "kernel",
                                       0, nullptr, nullptr);
  if (result == success) result = driver().complete_link(link, &code, &size);
  check(result, std::string("assemble PTX ") + log.data());
  return {static_cast<const char*>(code), size};
}

FaultRecord* Modules::take_record() {
  if (free_records_.empty()) {
    void* memory = nullptr;
    check(driver().allocate_host(&memory, records_per_allocation * sizeof(FaultRecord),
                                 host_portable_and_mapped),
          "allocate host memory");
    auto* records = static_cast<FaultRecord*>(memory);
    std::fill_n(records, records_per_allocation, FaultRecord{});
    for (std::size_t i = 1; i < records_per_allocation; ++i) free_records_.push_back(records + i);
    if (!alarm_) alarm_ = records->seen[0].data();
  }
  FaultRecord* record = free_records_.back();
  free_records_.pop_back();
  return record;
}

std::shared_ptr<const LoadedKernel> Modules::load(const KernelCode& code, const std::string& kernel,
                                                  std::uint64_t max_threadgroup_memory) {
  const ContextScope scope(context_);
  // Loading touches no stream, so it need not spoil a graph capture that is under way.
  int mode = capture_relaxed;
  driver().exchange_capture_mode(&mode);
  const llvm::scope_exit restore([&] { driver().exchange_capture_mode(&mode); });

  LoadedKernel loaded{.groups_per_block = code.facts.groups_per_block,
                      .reporter = std::make_shared<FaultReporter>(kernel, code.facts.objects)};
  check(driver().load_module(&loaded.module, code.code.data()), "load a kernel");
  check(driver().find_function(&loaded.function, loaded.module, symbol_for(kernel).c_str()),
        "load a kernel");
  check(driver().set_function_attribute(loaded.function, function_max_dynamic_shared_bytes,
                                        static_cast<int>(max_threadgroup_memory)),
        "give a kernel its threadgroup memory");

  const std::scoped_lock lock(mutex_);
  loaded.faults = take_record();
  loaded.alarm = alarm_;
  return {&kernels_.emplace_back(std::move(loaded)), [this](LoadedKernel* dropped) {
            const std::scoped_lock lock(mutex_);
            dropped->is_retired = true;
          }};
}

void Modules::report_faults() {
  std::uint8_t* alarm = alarm_;
  if (!alarm || std::atomic_ref(*alarm).load(std::memory_order_relaxed) == 0) return;

  // Reporting calls the user's handler, so it happens outside the lock.
  std::vector<std::pair<std::shared_ptr<FaultReporter>, FaultRecord>> found;
  {
    const std::scoped_lock lock(mutex_);
    std::atomic_ref(*alarm).store(0);
    for (const LoadedKernel& kernel : kernels_) {
      found.emplace_back(kernel.reporter, take_faults(*kernel.faults));
    }
  }
  std::string errors;
  for (const auto& [reporter, record] : found) reporter->append_errors(record, errors);
  if (!errors.empty()) throw LaunchError(errors);
  for (const auto& [reporter, record] : found) reporter->report(record);
}

void Modules::synchronize() {
  std::vector<std::list<LoadedKernel>::iterator> finished;
  {
    const std::scoped_lock lock(mutex_);
    for (auto kernel = kernels_.begin(); kernel != kernels_.end(); ++kernel) {
      if (std::exchange(kernel->is_retired, false)) finished.push_back(kernel);
    }
  }
  const ContextScope scope(context_);
  const llvm::scope_exit unload([&] {
    const std::scoped_lock lock(mutex_);
    for (const auto kernel : finished) {
      driver().unload_module(kernel->module);
      *kernel->faults = {};
      free_records_.push_back(kernel->faults);
      kernels_.erase(kernel);
    }
  });
  check(driver().synchronize_context(), "wait for the GPU");
  // The alarm may have been cleared just before a flag arrived.
  if (std::uint8_t* alarm = alarm_) std::atomic_ref(*alarm).store(1);
  report_faults();
}

bool Modules::has_many_retired() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(kernels_, &LoadedKernel::is_retired) > max_retired;
}

}  // namespace anymetal::cuda
