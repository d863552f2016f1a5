#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <memory>

#include "compiler/kernel_request.h"

namespace llvm {
class TargetMachine;
}

namespace anymetal {

/// How the shared passes differ between devices.
struct DeviceTraits {
  bool is_gpu = false;
  /// LLVM's number for the address space of buffers.
  unsigned buffer_address_space = 0;
  /// How many instructions unrolling may spend to keep a private array in registers.
  unsigned unroll_budget = 0;
};

/// One kernel on its way from a library to machine code.
class Kernel {
 public:
  /// Loads the kernel's function and all that it needs from the library's bitcode.
  Kernel(const KernelRequest& request, DeviceTraits traits, const llvm::TargetMachine& machine);

  llvm::LLVMContext& context() { return context_; }
  llvm::Module& module() { return *module_; }
  /// The initialisers of the program-scope constants that are computed from function constants.
  llvm::ArrayRef<llvm::Function*> initializers() const { return initializers_; }

  /// Reads the launch block, which is the entry's first argument.
  llvm::LoadInst* read_launch(llvm::IRBuilderBase& builder, llvm::Type* type,
                              std::size_t offset) const;
  /// The same for a pointer into device memory; the result is a generic pointer.
  llvm::Value* read_launch_pointer(llvm::IRBuilderBase& builder, std::size_t offset,
                                   llvm::Align alignment = {}) const;

  /// Throws a `CompileError` that names the kernel.
  [[noreturn]] void fail(const llvm::Twine& reason) const;

  const KernelRequest& request;
  const DeviceTraits traits;
  const LaunchLayout layout;
  KernelFacts facts;
  /// One thread's code. Its arguments: the launch block, then a pointer for each of the kernel's
  /// parameters, which `guard_memory` replaces by reads of the block.
  llvm::Function* entry = nullptr;

 private:
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
  std::vector<llvm::Function*> initializers_;
};

/// A function's or variable's name as the source spells it.
std::string source_name(const llvm::GlobalValue& global);

}  // namespace anymetal
