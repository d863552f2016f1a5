#pragma once

#include <map>
#include <string>
#include <vector>

#include "anymetal/reflection.h"

namespace anymetal {

/// Every path that a parse looked at, with what it found there.
using FileObservations = std::map<std::string, std::string>;

/// The section that marks `threadgroup` variables: in the IR, all pointers are generic.
inline constexpr const char* threadgroup_section = "anymetal.threadgroup";

/// With the builtin's name after it, the section of a program-scope variable that holds one.
inline constexpr const char* builtin_section_prefix = "anymetal.builtin.";

struct ParsedLibrary {
  /// Unoptimised, and the same for every device.
  std::string bitcode;
  std::vector<KernelInfo> kernels;
  std::vector<FunctionConstantInfo> constants;
  /// The option, unless a pragma asks for safe maths.
  bool fast_math = true;
  std::string warnings;
  FileObservations files;
};

}  // namespace anymetal
