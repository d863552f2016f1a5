#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <vector>

#include "anymetal/anymetal.h"

namespace anymetal::python {

/// The keyword arguments of a call; each may be None.
struct CallOptions {
  nanobind::handle threads;
  nanobind::handle threadgroups;
  nanobind::handle group_size;
  nanobind::handle threadgroup_memory;
  nanobind::handle constants;
};

/// A kernel as Python calls it. The interpreter lock guards its state.
class Kernel {
 public:
  Kernel(Library library, std::string_view name);

  const KernelInfo& info() const { return info_; }
  void launch(const nanobind::args& values, const CallOptions& options);

 private:
  struct Call;

  void bind(const nanobind::args& values, Call& call) const;
  void bind_one(nanobind::handle value, const Parameter& parameter, bool is_shared_index,
                Call& call) const;
  void bind_threadgroup_memory(nanobind::handle lengths, Call& call) const;
  const Pipeline& pipeline_for(int gpu, const FunctionConstants& constants);

  Library library_;
  const KernelInfo& info_;
  /// By buffer index. Optional parameters can share one, and an index can have none.
  std::vector<std::vector<const Parameter*>> buffers_;
  /// By GPU and the bits of the function constants.
  std::map<std::pair<int, std::vector<std::uint64_t>>, Pipeline> pipelines_;
};

}  // namespace anymetal::python
