#pragma once

#include <string>

namespace anymetal {

/// Passes a message to the warning handler.
void warn(const std::string& message);

}  // namespace anymetal
