#include "frontend/source_files.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <algorithm>

#include "anymetal/error.h"
#include "base/digest.h"
#include "base/text.h"
#include "frontend/embedded_headers.h"

namespace anymetal {
namespace {

namespace vfs = llvm::vfs;
using Contents = llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>;

constexpr std::string_view absent = "absent";
constexpr std::string_view present = "present";

/// Refuses devices and pipes, which can block or never end. Copies, since a mapped file that
/// shrinks meanwhile would crash its reader.
Contents read_regular_file(const llvm::Twine& path) {
  llvm::sys::fs::file_status status;
  if (const auto error = llvm::sys::fs::status(path, status)) return error;
  if (is_directory(status)) return std::make_error_code(std::errc::is_a_directory);
  if (!is_regular_file(status)) return std::make_error_code(std::errc::operation_not_supported);
  if (status.getSize() > max_source_size) return std::make_error_code(std::errc::file_too_large);
  return llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/true,
                                     /*IsVolatile=*/true);
}

std::string fingerprint(const Contents& contents) {
  return contents ? digest({(*contents)->getBuffer()}) : contents.getError().message();
}

class LoadedFile final : public vfs::File {
 public:
  LoadedFile(const vfs::Status& status, std::unique_ptr<llvm::MemoryBuffer> contents)
      : status_(vfs::Status::copyWithNewSize(status, contents->getBufferSize())),
        contents_(std::move(contents)) {}

  llvm::ErrorOr<vfs::Status> status() override { return status_; }
  std::error_code close() override { return {}; }
  Contents getBuffer(const llvm::Twine& name, int64_t /*size*/, bool /*terminated*/,
                     bool /*is_volatile*/) override {
    return llvm::MemoryBuffer::getMemBufferCopy(contents_->getBuffer(), name);
  }

 private:
  vfs::Status status_;
  std::unique_ptr<llvm::MemoryBuffer> contents_;
};

/// Failed look-ups count too: a new file early on the include path changes the result.
class ObservedDisk final : public vfs::ProxyFileSystem {
 public:
  explicit ObservedDisk(FileObservations& observations)
      : ProxyFileSystem(vfs::createPhysicalFileSystem()), observations_(observations) {}

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    auto status = ProxyFileSystem::status(path);
    observations_.try_emplace(path.str(), status ? present : absent);
    return status;
  }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const auto file_status = status(path);
    if (!file_status) return file_status.getError();
    Contents contents = read_regular_file(path);
    observations_[path.str()] = fingerprint(contents);
    if (!contents) return contents.getError();
    return std::make_unique<LoadedFile>(*file_status, std::move(*contents));
  }

 private:
  FileObservations& observations_;
};

}  // namespace

llvm::IntrusiveRefCntPtr<vfs::FileSystem> make_file_system(std::string_view source,
                                                           const std::string& name,
                                                           std::string_view prelude,
                                                           FileObservations& observations) {
  auto memory = llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  auto layers = llvm::makeIntrusiveRefCnt<vfs::OverlayFileSystem>(
      llvm::makeIntrusiveRefCnt<ObservedDisk>(observations));
  layers->pushOverlay(memory);
  for (const EmbeddedHeader& header : embedded_headers()) {
    const std::string path = concat(system_include_dir, '/', header.name);
    memory->addFile(path, 0, llvm::MemoryBuffer::getMemBuffer(header.text, path));
  }
  memory->addFile(prelude_path, 0, llvm::MemoryBuffer::getMemBuffer(prelude, prelude_path, false));
  memory->addFile(name, 0, llvm::MemoryBuffer::getMemBufferCopy(source, name));
  return layers;
}

bool still_hold(const FileObservations& observations) {
  return std::ranges::all_of(observations, [](const auto& observation) {
    const auto& [path, seen] = observation;
    if (seen == absent || seen == present) return llvm::sys::fs::exists(path) == (seen == present);
    return fingerprint(read_regular_file(path)) == seen;
  });
}

std::string read_source(const std::string& path) {
  const Contents contents = read_regular_file(path);
  if (!contents) {
    throw CompileError(concat("cannot read ", path, ": ", contents.getError().message()), {path});
  }
  return (*contents)->getBuffer().str();
}

}  // namespace anymetal
