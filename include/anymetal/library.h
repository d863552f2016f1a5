#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "anymetal/export.h"
#include "anymetal/options.h"
#include "anymetal/reflection.h"

namespace anymetal {

enum class CodeForm : std::uint8_t {
  ir,        ///< LLVM IR for one thread, optimised, before either device lowers it.
  assembly,  ///< For this machine's CPU.
  ptx,       ///< Needs no GPU.
};

/// MSL source, parsed once. Machine code is made when a kernel is first launched.
class ANYMETAL_API Library {
 public:
  /// Throws `CompileError`. `name` stands for the source in diagnostics.
  static Library compile(std::string_view source, const CompileOptions& options = {},
                         const std::string& name = "<source>");
  static Library compile_file(const std::filesystem::path& path,
                              const CompileOptions& options = {});

  std::span<const KernelInfo> kernels() const;
  /// Throws `LaunchError` if there is none of that name.
  const KernelInfo& kernel(std::string_view name) const;
  std::span<const FunctionConstantInfo> function_constants() const;
  /// The compiler's warnings, as it would print them.
  const std::string& warnings() const;

  /// The code of a usual launch: whole threadgroups of that size, aligned buffers that do not
  /// overlap, small references bound by value, and nothing out of bounds that the host could see.
  std::string emit(std::string_view kernel, CodeForm form, const FunctionConstants& constants = {},
                   Size group_size = {256}) const;

  struct State;
  const State& state() const { return *state_; }

 private:
  explicit Library(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace anymetal
