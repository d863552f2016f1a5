#include "base/warning.h"

#include <cstdio>
#include <mutex>

#include "anymetal/error.h"

namespace anymetal {
namespace {

std::mutex handler_mutex;
std::function<void(const std::string&)> current_handler;

}  // namespace

void set_warning_handler(std::function<void(const std::string&)> handler) {
  const std::scoped_lock lock(handler_mutex);
  current_handler = std::move(handler);
}

void warn(const std::string& message) {
  std::unique_lock lock(handler_mutex);
  const auto handler = current_handler;
  lock.unlock();
  if (handler) {
    handler(message);
  } else {
    std::fprintf(stderr, "anymetal: warning: %s\n", message.c_str());
  }
}

}  // namespace anymetal
