#include "cpu/jit.h"

#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <mutex>

#include "anymetal/error.h"

namespace anymetal::cpu {
namespace {

using namespace llvm;
using namespace llvm::orc;

void check(llvm::Error error) {
  if (error) throw DeviceError("cannot load a kernel: " + toString(std::move(error)));
}

template <typename T>
T checked(Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

/// Links on the calling thread, so that there are no threads for `fork` to lose.
struct Linker {
  Linker() {
    // For `memset`, and for the maths that an old processor has no instruction for.
    process.addGenerator(checked(DynamicLibrarySearchGenerator::GetForCurrentProcess('\0')));
  }

  /// Never destroyed, as kernels may outlive static objects.
  static Linker& get() {
    static auto* const linker = new Linker;
    return *linker;
  }

  std::mutex mutex;
  ExecutionSession session{checked(
      SelfExecutorProcessControl::Create(nullptr, std::make_unique<InPlaceTaskDispatcher>()))};
  ObjectLinkingLayer layer{session};
  JITDylib& process = session.createBareJITDylib("process");
  std::uint64_t libraries_made = 0;
};

}  // namespace

LinkedKernel::LinkedKernel(std::string_view object) {
  Linker& linker = Linker::get();
  const std::scoped_lock lock(linker.mutex);
  library_ = &linker.session.createBareJITDylib(std::to_string(linker.libraries_made++));
  library_->addToLinkOrder(linker.process);
  check(linker.layer.add(*library_, MemoryBuffer::getMemBufferCopy(object)));
  function_ = checked(linker.session.lookup({library_}, kernel_symbol)).toPtr<KernelFunction*>();
}

// NOLINTNEXTLINE(bugprone-exception-escape): the linker exists already
LinkedKernel::~LinkedKernel() {
  Linker& linker = Linker::get();
  const std::scoped_lock lock(linker.mutex);
  consumeError(linker.session.removeJITDylib(*library_));
}

}  // namespace anymetal::cpu
