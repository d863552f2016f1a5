// A launch can take a microsecond, so the caller works too, never waits for a worker to wake, and
// wakes none for brief work. Each thread starts on the same share every time, which keeps its
// cache warm from launch to launch, and then helps with the shares of the others.
#include "cpu/thread_pool.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Threading.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

namespace anymetal::cpu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Work = llvm::function_ref<void(std::uint64_t, std::uint64_t)>;

/// About what it costs to involve another core.
constexpr Duration worth_sharing = 4us;
/// Long enough to bridge the gap between two launches from Python.
constexpr Duration spin_time = 200us;
constexpr std::uint64_t pieces_per_share = 32;
constexpr unsigned max_threads = 1024;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waits until `word` no longer holds `old`.
void await_change(const std::atomic<std::uint32_t>& word, std::uint32_t old) {
  const auto deadline = Clock::now() + spin_time;
  while (word == old && Clock::now() < deadline) relax();
  word.wait(old);
}

class Pool {
 public:
  /// A child of `fork` has none of the workers, and makes a new pool.
  static Pool& get() {
    static std::atomic<Pool*> current = nullptr;
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
    Pool* pool = current;
    if (pool) return *pool;
    auto fresh = std::make_unique<Pool>();
    if (!current.compare_exchange_strong(pool, fresh.get())) return *pool;
    return *fresh.release();
  }

  /// Returns how many items the caller did, or nothing if the pool is busy.
  std::optional<std::uint64_t> try_run(std::uint64_t begin, std::uint64_t end, Work work) {
    if (is_busy_.exchange(true)) return {};
    start_workers();
    const std::uint64_t share = (end - begin + shares_.size() - 1) / shares_.size();
    for (Share& each : shares_) {
      each.next = begin;
      each.end = begin = std::min(begin + share, end);
    }
    work_ = work;
    piece_ = std::max<std::uint64_t>(1, share / pieces_per_share);

    is_open_ = true;
    ++jobs_;
    jobs_.notify_all();
    const std::uint64_t done = drain(0);
    is_open_ = false;
    for (std::uint32_t inside = helpers_; inside != 0; inside = helpers_) {
      await_change(helpers_, inside);
    }
    is_busy_ = false;
    return done;
  }

 private:
  struct alignas(64) Share {
    std::atomic<std::uint64_t> next;
    std::uint64_t end;
  };

  void start_workers() {
    if (std::exchange(has_workers_, true)) return;
    // Signals are for the host program's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      for (unsigned own = 1; own < shares_.size(); ++own) {
        std::thread([this, own] { serve(own); }).detach();
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the others take its share
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  [[noreturn]] void serve(unsigned own) {
    llvm::set_thread_name("anymetal");
    for (std::uint32_t seen = 0;;) {
      await_change(jobs_, seen);
      seen = jobs_;
      ++helpers_;
      if (is_open_) drain(own);
      if (--helpers_ == 0) helpers_.notify_one();
    }
  }

  std::uint64_t drain(unsigned own) {
    std::uint64_t done = 0;
    for (std::size_t turn = 0; turn < shares_.size(); ++turn) {
      Share& share = shares_[(own + turn) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const std::uint64_t begin = share.next.fetch_add(piece_, std::memory_order_relaxed);
        if (begin >= share.end) break;
        const std::uint64_t end = std::min(begin + piece_, share.end);
        work_(begin, end);
        done += end - begin;
      }
    }
    return done;
  }

  std::vector<Share> shares_{thread_count()};
  Work work_;
  std::uint64_t piece_ = 1;
  bool has_workers_ = false;
  std::atomic<bool> is_busy_ = false;
  std::atomic<bool> is_open_ = false;
  alignas(64) std::atomic<std::uint32_t> jobs_ = 0;
  alignas(64) std::atomic<std::uint32_t> helpers_ = 0;
};

}  // namespace

unsigned thread_count() {
  static const unsigned count = [] {
    const char* setting = std::getenv("ANYMETAL_THREADS");
    unsigned wanted = 0;
    if (setting && llvm::to_integer(setting, wanted, 10) && wanted > 0) {
      return std::min(wanted, max_threads);
    }
    return llvm::hardware_concurrency().compute_thread_count();
  }();
  return count;
}

Duration parallel_for(std::uint64_t count, Duration expected_per_item, Work work) {
  const auto start = Clock::now();
  const auto per_item = [&](std::uint64_t items) {
    return Duration(Clock::now() - start) / static_cast<double>(std::max<std::uint64_t>(items, 1));
  };

  // Alone, in steps, so that work which outlasts its forecast is still shared.
  const std::uint64_t step = (count + 3) / 4;
  for (std::uint64_t done = 0; done < count;) {
    const std::uint64_t left = count - done;
    if (left > 1 && thread_count() > 1 &&
        expected_per_item * static_cast<double>(left) > worth_sharing) {
      if (const auto own = Pool::get().try_run(done, count, work)) return per_item(done + *own);
    }
    work(done, done + std::min(step, left));
    done += std::min(step, left);
    expected_per_item = per_item(done);
  }
  return expected_per_item;
}

}  // namespace anymetal::cpu
