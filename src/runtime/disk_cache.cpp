#include "runtime/disk_cache.h"

#include <dlfcn.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "base/digest.h"
#include "base/text.h"

namespace anymetal {

// NOLINTBEGIN(misc-use-internal-linkage): found by argument-dependent lookup
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataType, element, components, stride, size, alignment)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Parameter, name, declared_type, kind, index, builtin, type,
                                   is_reference, is_writable, is_optional)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelInfo, name, symbol, parameters, max_threads,
                                   observes_simdgroups, observes_threadgroups)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FunctionConstantInfo, name, symbol, index, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ParsedLibrary, kernels, constants, fast_math, warnings, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RangeStep, kind, bits, code, a, b, c, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Obligation, object, offset, size, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BoundsProgram, steps, obligations)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelFacts, threadgroup_bytes, frame_bytes, groups_per_block,
                                   used_buffers, written_buffers, used_threadgroup_memory, objects,
                                   bounds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelCode, facts)
// NOLINTEND(misc-use-internal-linkage)

namespace {

namespace fs = llvm::sys::fs;

constexpr std::uint64_t max_cache_bytes = std::uint64_t{2} << 30;

/// The bulk of an entry, which follows its description as plain bytes.
auto& payload_of(auto& entry) {
  if constexpr (requires { entry.bitcode; }) {
    return entry.bitcode;
  } else {
    return entry.code;
  }
}

/// Taken as the library loads, in case its file is replaced later.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::string this_build = [] {
  Dl_info library{};
  struct stat file{};
  if (dladdr(&max_cache_bytes, &library) == 0 || stat(library.dli_fname, &file) != 0) {
    return std::string();
  }
  return concat(file.st_ino, ' ', file.st_size, ' ', file.st_ctim.tv_sec, ' ',
                file.st_ctim.tv_nsec);
}();

/// Empty if there is no cache.
std::string cache_folder() {
  if (this_build.empty()) return {};
  if (const char* chosen = std::getenv("ANYMETAL_CACHE_DIR")) return chosen;
  llvm::SmallString<128> folder;
  return llvm::sys::path::cache_directory(folder) ? (folder + "/anymetal").str() : "";
}

/// LLVM's pruner removes only files with this prefix.
std::string file_name(const std::string& key) { return "llvmcache-" + digest({this_build, key}); }

}  // namespace

// A file is three parts: a checksum and a newline; the description's length and a newline; then
// the description in CBOR, followed by the payload.
template <typename Entry>
std::optional<Entry> read_cached(const std::string& key) {
  const std::string folder = cache_folder();
  if (folder.empty()) return {};
  const std::string name = file_name(key);
  const auto file =
      llvm::MemoryBuffer::getFile(folder + "/" + name, false, false, /*IsVolatile=*/true);
  if (!file) return {};
  const auto [checksum, rest] = (*file)->getBuffer().split('\n');
  if (checksum != digest({name, rest})) return {};

  const auto [length_text, body] = rest.split('\n');
  const std::size_t length = std::stoul(length_text.str());
  auto entry = nlohmann::json::from_cbor(body.begin(), body.begin() + length).template get<Entry>();
  payload_of(entry) = body.drop_front(length);
  return entry;
}

template <typename Entry>
void write_cached(const std::string& key, const Entry& entry) {
  const std::string folder = cache_folder();
  // Private, since what is in it gets executed.
  if (folder.empty() || fs::create_directories(folder, true, fs::owner_all)) return;

  std::string description;
  nlohmann::json::to_cbor(entry, description);
  const std::string rest =
      std::to_string(description.size()) + '\n' + description + payload_of(entry);
  const std::string name = file_name(key);

  // Renamed into place, so that readers see all of it or nothing.
  int descriptor = -1;
  llvm::SmallString<128> temporary;
  if (fs::createUniqueFile(folder + "/llvmcache-partial-%%%%%%%%", descriptor, temporary)) return;
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
  out << digest({name, rest}) << '\n' << rest;
  out.close();
  if (out.has_error() || fs::rename(temporary, folder + "/" + name)) {
    std::ignore = fs::remove(temporary);
  }
  out.clear_error();

  llvm::CachePruningPolicy policy;
  policy.MaxSizeBytes = max_cache_bytes;
  policy.MaxSizePercentageOfAvailableSpace = 0;
  llvm::pruneCache(folder, policy);
}

template std::optional<ParsedLibrary> read_cached(const std::string&);
template std::optional<KernelCode> read_cached(const std::string&);
template void write_cached(const std::string&, const ParsedLibrary&);
template void write_cached(const std::string&, const KernelCode&);

}  // namespace anymetal
