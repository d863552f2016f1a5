#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "anymetal/export.h"

namespace anymetal {

class ANYMETAL_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct SourceLocation {
  std::string file;
  unsigned line = 0;  ///< Counted from 1; 0 where no one line is at fault.
  unsigned column = 0;
};

/// The source is not valid MSL, or needs something that we lack. `what()` holds every diagnostic.
class ANYMETAL_API CompileError : public Error {
 public:
  explicit CompileError(const std::string& message, SourceLocation first_error = {})
      : Error(message), location_(std::move(first_error)) {}

  const SourceLocation& location() const { return location_; }

 private:
  SourceLocation location_;
};

/// A launch was refused, or its kernel wrote outside its memory.
class ANYMETAL_API LaunchError : public Error {
 public:
  using Error::Error;
};

/// A device is missing, out of memory, or failed.
class ANYMETAL_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// Receives warnings, such as a kernel's first stray read, on the thread that finds them.
/// An empty handler, the default, prints them to standard error.
ANYMETAL_API void set_warning_handler(std::function<void(const std::string&)> handler);

}  // namespace anymetal
