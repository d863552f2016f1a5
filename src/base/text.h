#pragma once

#include <locale>
#include <sstream>
#include <string>

namespace anymetal {

/// Writes its arguments one after another, as a stream would.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

}  // namespace anymetal
