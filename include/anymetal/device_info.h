#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "anymetal/element_type.h"

namespace anymetal {

enum class DeviceKind : std::uint8_t { cpu, cuda };

enum class Storage : std::uint8_t {
  shared,    ///< The host and the device can both reach it.
  private_,  ///< Only the device can; the faster kind on a GPU.
};

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;
  std::string name;          ///< "cpu" or "cuda:0"
  std::string description;   ///< The maker's name for it.
  std::string architecture;  ///< "znver5" or "sm_90"
  unsigned cores = 0;        ///< Threads of the CPU's pool, or multiprocessors.
  std::uint64_t memory = 0;
  unsigned max_threads_per_threadgroup = 0;
  std::uint64_t max_threadgroup_memory = 0;
  bool native_half = false;
  bool native_bfloat = false;
  /// Input types for which the hardware has matrix or dot-product instructions.
  std::vector<ElementType> matrix_formats;
};

}  // namespace anymetal
