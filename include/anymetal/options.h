#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "anymetal/element_type.h"

namespace anymetal {

struct CompileOptions {
  std::vector<std::filesystem::path> include_dirs;
  std::map<std::string, std::string> defines;
  /// Metal's default. Infinities and NaNs keep their meaning either way.
  bool fast_math = true;
  /// Check every access against the memory that its pointer came from.
  bool guards = true;
};

/// Values of function constants by index: one number, or one for each component of a vector.
using FunctionConstants = std::map<std::uint32_t, std::vector<Number>>;

struct Size {
  std::uint64_t x = 1;
  std::uint64_t y = 1;
  std::uint64_t z = 1;

  std::array<std::uint64_t, 3> axes() const { return {x, y, z}; }
};

}  // namespace anymetal
