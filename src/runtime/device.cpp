#include "anymetal/device.h"

#include <llvm/ADT/StringRef.h>

#include <map>
#include <mutex>

#include "anymetal/error.h"
#include "base/text.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

namespace anymetal {

// Devices are never destroyed, so that buffers and pipelines may outlive static objects.

Device Device::cpu() {
  static Backend* const backend = cpu::make_backend().release();
  return Device(*backend);
}

Device Device::cuda(int index) {
  static std::mutex mutex;
  static auto& backends = *new std::map<int, std::unique_ptr<Backend>>;
  const std::scoped_lock lock(mutex);
  if (!backends.contains(index)) backends.emplace(index, cuda::make_backend(index));
  return Device(*backends[index]);
}

Device Device::named(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda();
  llvm::StringRef number = name;
  int index = 0;
  if (number.consume_front("cuda:") && !number.getAsInteger(10, index)) return cuda(index);
  throw DeviceError(concat("there is no device '", name, "'; the names are cpu, cuda and cuda:N"));
}

std::vector<Device> Device::all() {
  std::vector<Device> devices{cpu()};
  // What is wrong with a GPU is for `cuda(index)` to say.
  int count = 0;
  try {
    count = cuda::device_count();
  } catch (const DeviceError&) {
    return devices;
  }
  for (int index = 0; index < count; ++index) {
    try {
      devices.push_back(cuda(index));
    } catch (const DeviceError&) {
      continue;
    }
  }
  return devices;
}

const DeviceInfo& Device::info() const { return backend_->info(); }

void Device::synchronize() const { backend_->synchronize(); }

}  // namespace anymetal
