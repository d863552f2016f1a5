#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.h"
#include "check/faults.h"
#include "cuda/driver.h"

namespace anymetal::cuda {

/// Turns PTX into machine code for the current context's GPU.
std::string assemble(const std::string& ptx);

struct LoadedKernel {
  ModuleHandle module;
  FunctionHandle function;
  std::uint32_t groups_per_block;
  /// In mapped host memory, as is the alarm.
  FaultRecord* faults;
  std::uint8_t* alarm;
  std::shared_ptr<FaultReporter> reporter;
  bool is_retired = false;
};

/// A device's loaded kernels. One that is dropped may still be running, or have faults to report,
/// so it stays until the device is next known to be idle.
class Modules {
 public:
  explicit Modules(ContextHandle context) : context_(context) {}

  /// Retires the kernel when the last copy goes.
  std::shared_ptr<const LoadedKernel> load(const KernelCode& code, const std::string& kernel,
                                           std::uint64_t max_threadgroup_memory);

  void report_faults();
  /// Waits for the device, reports faults and unloads retired kernels.
  void synchronize();
  bool has_many_retired() const;

 private:
  FaultRecord* take_record();

  ContextHandle context_;
  mutable std::mutex mutex_;
  std::list<LoadedKernel> kernels_;
  std::vector<FaultRecord*> free_records_;
  std::atomic<std::uint8_t*> alarm_ = nullptr;
};

}  // namespace anymetal::cuda
