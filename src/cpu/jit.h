#pragma once

#include <string_view>

#include "cpu/codegen.h"

namespace llvm::orc {
class JITDylib;
}

namespace anymetal::cpu {

/// An object file from `compile`, linked into this process.
class LinkedKernel {
 public:
  explicit LinkedKernel(std::string_view object);
  ~LinkedKernel();

  LinkedKernel(const LinkedKernel&) = delete;
  LinkedKernel& operator=(const LinkedKernel&) = delete;

  KernelFunction* function() const { return function_; }

 private:
  llvm::orc::JITDylib* library_;
  KernelFunction* function_ = nullptr;
};

}  // namespace anymetal::cpu
