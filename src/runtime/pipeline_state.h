#pragma once

#include <llvm/ADT/SmallVector.h>

#include "anymetal/command_queue.h"
#include "backend/backend.h"
#include "base/memo.h"

namespace anymetal {

/// A dispatch that has passed its checks, with its arguments packed.
struct PreparedLaunch {
  struct alignas(vector_bytes) Chunk {
    std::array<std::byte, vector_bytes> bytes;
  };

  /// Null for an empty grid. It lives as long as the pipeline.
  Executable* executable = nullptr;
  llvm::SmallVector<Chunk, 32> block;
  std::uint32_t simdgroups = 0;
  std::uint64_t threadgroup_bytes = 0;

  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(block)); }
  void run(Stream& stream);
};

class PipelineState {
 public:
  PipelineState(Device device, Library library, std::string_view kernel,
                const FunctionConstants& constants);
  ~PipelineState();

  /// Compiles the kernel if this kind of launch is new. Throws `LaunchError`.
  PreparedLaunch prepare(const ArgumentTable& arguments, const Grid& grid);

  const Device device;
  const Library library;
  const KernelInfo& kernel;

 private:
  struct Variant;

  Specialization specialize(const ArgumentTable& arguments, const Grid& grid,
                            const LaunchHeader& header) const;
  std::unique_ptr<Variant> make_variant(const Specialization& specialization) const;
  Executable& executable_for(Variant& variant, std::span<const std::byte> block) const;
  KernelCode compile_or_recall(const Specialization& specialization,
                               std::optional<std::uint32_t> proven) const;
  void pack(const Variant& variant, const ArgumentTable& arguments, PreparedLaunch& launch) const;

  ConstantBytes constants_;
  Memo<Specialization, Variant> variants_;
};

}  // namespace anymetal
