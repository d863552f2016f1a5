#include "base/crash_recovery.h"

#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/ErrorHandling.h>
#include <pthread.h>

#include <csignal>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

namespace anymetal {
namespace {

constexpr unsigned stack_size = 128 << 20;
constexpr std::size_t signal_stack_size = 128 << 10;

thread_local std::string* failure = nullptr;

void abandon_work(void* /*user_data*/, const char* reason, bool /*crash_report*/) {
  if (auto* context = llvm::CrashRecoveryContext::GetCurrent()) {
    *failure = reason;
    context->HandleExit(1);
  }
}

/// Signal handlers belong to the host program, so ours are there only while we compile.
class SignalHandlers {
 public:
  SignalHandlers() {
    const std::scoped_lock lock(mutex_);
    if (users_++ > 0) return;
    llvm::CrashRecoveryContext::Enable();
    llvm::install_fatal_error_handler(abandon_work);
    llvm::install_bad_alloc_error_handler(abandon_work);
    // LLVM's handler runs on the faulting stack, which is no use once that has overflowed.
    struct sigaction action{};
    sigaction(SIGSEGV, nullptr, &action);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGSEGV, &action, nullptr);
  }

  ~SignalHandlers() {
    const std::scoped_lock lock(mutex_);
    if (--users_ > 0) return;
    llvm::remove_bad_alloc_error_handler();
    llvm::remove_fatal_error_handler();
    llvm::CrashRecoveryContext::Disable();
  }

  SignalHandlers(const SignalHandlers&) = delete;
  SignalHandlers& operator=(const SignalHandlers&) = delete;

 private:
  static inline std::mutex mutex_;
  static inline int users_ = 0;
};

/// Returns false if the system has no thread or stack to give.
bool run_on_large_stack(llvm::function_ref<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  const auto start = [](void* function) -> void* {
    (*static_cast<decltype(work)*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, start, &work) == 0;
  pthread_attr_destroy(&attributes);
  if (started) pthread_join(thread, nullptr);
  return started;
}

}  // namespace

std::string run_with_crash_recovery(llvm::function_ref<void()> work) {
  const SignalHandlers handlers;
  std::string reason;
  std::exception_ptr exception;
  std::vector<char> signal_stack(signal_stack_size);

  const bool started = run_on_large_stack([&] {
    const stack_t alternate{
        .ss_sp = signal_stack.data(), .ss_flags = 0, .ss_size = signal_stack_size};
    sigaltstack(&alternate, nullptr);
    failure = &reason;
    // Never destroyed after a crash, as that would run clean-ups on half-built objects.
    auto context = std::make_unique<llvm::CrashRecoveryContext>();
    const bool finished = context->RunSafely([&] {
      try {
        work();
      } catch (const std::bad_alloc&) {
        reason = "out of memory";
      } catch (...) {
        exception = std::current_exception();
      }
    });
    if (finished) return;
    if (reason.empty()) reason = "it crashed or ran out of stack";
    [[maybe_unused]] const auto* leaked = context.release();
  });
  if (!started) return "the system could not start its thread";

  if (exception) std::rethrow_exception(exception);
  return reason;
}

}  // namespace anymetal
