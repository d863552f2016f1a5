#pragma once

#include <memory>
#include <string_view>

#include "anymetal/device.h"
#include "anymetal/library.h"

namespace anymetal {

class PipelineState;

/// One kernel on one device, with its function constants set. It keeps the machine code for each
/// threadgroup size that it has been launched with.
class ANYMETAL_API Pipeline {
 public:
  Pipeline(Device device, const Library& library, std::string_view kernel,
           const FunctionConstants& constants = {});

  Device device() const;
  const KernelInfo& kernel() const;

  /// A threadgroup size for callers who do not care.
  Size default_group_size(Size threads) const;

  PipelineState& state() const { return *state_; }

 private:
  std::shared_ptr<PipelineState> state_;
};

}  // namespace anymetal
