#include "base/crash_recovery.h"

#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/thread.h>

#include <csignal>
#include <exception>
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

}  // namespace

std::string run_with_crash_recovery(llvm::function_ref<void()> work) {
  const SignalHandlers handlers;
  std::string reason;
  std::exception_ptr exception;
  std::vector<char> signal_stack(signal_stack_size);

  llvm::thread(std::optional(stack_size), [&] {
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
  }).join();

  if (exception) std::rethrow_exception(exception);
  return reason;
}

}  // namespace anymetal
