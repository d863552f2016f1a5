#pragma once

#include <memory>

#include "backend/backend.h"

namespace anymetal::cuda {

/// Both throw `DeviceError`, saying what is missing.
int device_count();
std::unique_ptr<Backend> make_backend(int index);

}  // namespace anymetal::cuda
