// Parsed libraries and machine code, kept between runs and shared between processes.
//
// The folder is ANYMETAL_CACHE_DIR (empty for no cache), or `anymetal` in the user's cache folder.
// A cache that is damaged, full or read-only only costs time.
#pragma once

#include <optional>
#include <string>

#include "compiler/kernel_request.h"

namespace anymetal {

/// `Entry` is `ParsedLibrary` or `KernelCode`. `key` must name all that went into the entry but
/// this build of anymetal.
template <typename Entry>
std::optional<Entry> read_cached(const std::string& key);

template <typename Entry>
void write_cached(const std::string& key, const Entry& entry);

}  // namespace anymetal
