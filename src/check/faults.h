#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "compiler/launch_layout.h"

namespace anymetal {

/// Turns what a kernel's guards recorded into warnings and errors.
class FaultReporter {
 public:
  FaultReporter(std::string kernel, std::vector<std::string> objects)
      : kernel_(std::move(kernel)), objects_(std::move(objects)) {}

  /// Warns of stray reads, once for each memory, and throws `LaunchError` for anything worse.
  void report(const FaultRecord& record);
  /// Adds a line for each stray write and misaligned access.
  void append_errors(const FaultRecord& record, std::string& errors) const;

 private:
  std::string kernel_;
  std::vector<std::string> objects_;
  std::atomic<std::uint32_t> warned_ = 0;
};

}  // namespace anymetal
