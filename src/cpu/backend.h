#pragma once

#include <memory>

#include "backend/backend.h"

namespace anymetal::cpu {

std::unique_ptr<Backend> make_backend();

}  // namespace anymetal::cpu
