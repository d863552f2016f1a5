#pragma once

#include <string_view>
#include <vector>

#include "anymetal/device_info.h"
#include "anymetal/export.h"

namespace anymetal {

class Backend;

class ANYMETAL_API Device {
 public:
  static Device cpu();
  /// Throws `DeviceError`, saying what is missing, if there is no such GPU or no driver.
  static Device cuda(int index = 0);
  /// "cpu", "cuda" or "cuda:N".
  static Device named(std::string_view name);
  /// The CPU, then each usable GPU.
  static std::vector<Device> all();

  const DeviceInfo& info() const;

  /// Waits for all work on the device. Throws `LaunchError` if a kernel made a stray write.
  void synchronize() const;

  bool operator==(const Device&) const = default;

  Backend& backend() const { return *backend_; }

 private:
  explicit Device(Backend& backend) : backend_(&backend) {}

  Backend* backend_;
};

}  // namespace anymetal
