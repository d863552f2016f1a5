#include "cuda/driver.h"

#include <dlfcn.h>

#include "anymetal/error.h"
#include "base/text.h"

namespace anymetal::cuda {
namespace {

/// The first that takes PTX 8.1.
constexpr int oldest_driver = 12010;

std::string describe(const Driver& api, Result result) {
  const char* text = nullptr;
  api.error_string(result, &text);
  return concat(text ? text : "unknown error", " (CUDA error ", result, ")");
}

Driver load_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    throw DeviceError(concat("CUDA needs NVIDIA's driver, which is not installed: ", dlerror()));
  }
  const auto find = [&](const char* symbol) {
    if (void* address = dlsym(library, symbol)) return address;
    throw DeviceError(concat("the NVIDIA driver is too old: it lacks ", symbol));
  };

  Driver api{};
#define ANYMETAL_FIND(name, symbol, parameters) \
  api.name = reinterpret_cast<decltype(api.name)>(find(#symbol));
  ANYMETAL_CUDA_FUNCTIONS(ANYMETAL_FIND)
#undef ANYMETAL_FIND

  if (const Result result = api.init(0); result != success) {
    throw DeviceError("the NVIDIA driver has no usable GPU: " + describe(api, result));
  }
  int version = 0;
  api.version(&version);
  if (version < oldest_driver) {
    throw DeviceError(concat("the NVIDIA driver supports CUDA ", version / 1000, '.',
                             version % 1000 / 10, ", and 12.1 or later is needed"));
  }
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = load_driver();
  return api;
}

void check(Result result, std::string_view action) {
  if (result != success) {
    throw DeviceError(concat("cannot ", action, ": ", describe(driver(), result)));
  }
}

ContextScope::ContextScope(ContextHandle context) {
  ContextHandle current = nullptr;
  driver().current_context(&current);
  pushed_ = current != context && driver().push_context(context) == success;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver is loaded already
ContextScope::~ContextScope() {
  ContextHandle popped = nullptr;
  if (pushed_) driver().pop_context(&popped);
}

}  // namespace anymetal::cuda
