#pragma once

#include <llvm/ADT/SmallVector.h>

#include <atomic>
#include <mutex>

#include "anymetal/command_queue.h"
#include "backend/backend.h"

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

  void run(Stream& stream);
};

class PipelineState {
 public:
  PipelineState(Device device, Library library, std::string_view kernel, const FunctionConstants& constants);
  ~PipelineState();

  /// Compiles the kernel if this kind of launch is new. Throws `LaunchError`.
  PreparedLaunch prepare(const ArgumentTable& arguments, const Grid& grid);

  const Device device;
  const Library library;
  const KernelInfo& kernel;

 private:
  struct Variant;

  Specialization specialize(const ArgumentTable& arguments, const Grid& grid) const;
  const Variant& variant_for(const Specialization& specialization);
  KernelCode compile_or_recall(const Specialization& specialization) const;
  void pack(const Variant& variant, const ArgumentTable& arguments, PreparedLaunch& launch) const;

  ConstantBytes constants_;
  std::mutex compiling_;
  /// A list that only grows at its head, so that launches read it with no lock.
  std::unique_ptr<Variant> owned_variants_;
  std::atomic<const Variant*> variants_ = nullptr;
};

}  // namespace anymetal
