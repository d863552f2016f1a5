// The files that Clang can see, and a record of those that it looked at.
#pragma once

#include <llvm/ADT/IntrusiveRefCntPtr.h>

#include <string>
#include <string_view>

#include "frontend/parsed_library.h"

namespace llvm::vfs {
class FileSystem;
}

namespace anymetal {

inline constexpr std::size_t max_source_size = std::size_t{64} << 20;

/// Where the embedded files appear.
inline constexpr std::string_view system_include_dir = "/anymetal/include";
inline constexpr std::string_view prelude_path = "/anymetal/prelude.pch";

/// The source, our headers and the prelude, laid over the disk's regular files.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> make_file_system(std::string_view source,
                                                                 const std::string& name,
                                                                 std::string_view prelude,
                                                                 FileObservations& observations);

/// Whether a parse today would find the same files, with the same contents.
bool still_hold(const FileObservations& observations);

/// Throws `CompileError` if the file cannot be read or is too large.
std::string read_source(const std::string& path);

}  // namespace anymetal
