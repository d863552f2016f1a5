#pragma once

#include <span>
#include <string_view>

namespace anymetal {

struct EmbeddedHeader {
  std::string_view name;
  std::string_view text;  ///< A zero byte follows it.
};

/// The files of msl/include. cmake/Embed.cmake writes the definition.
std::span<const EmbeddedHeader> embedded_headers();

/// What `precompile_prelude` gave at build time.
std::string_view embedded_prelude();

}  // namespace anymetal
