#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace anymetal {

/// A collision-resistant name for a list of strings, in hexadecimal.
std::string digest(std::initializer_list<std::string_view> parts);

}  // namespace anymetal
