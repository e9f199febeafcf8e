// The caller posts its job on a board, and takes tasks from it as the pool's helpers do. It may
// itself be running on the pool, so it must never wait for a task that nobody has started.
#include "threads.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "vector.h"

namespace {

// Less than this takes no longer than handing it to another thread.
constexpr Index kLeastWork = 30'000;
// Waking a thread takes as long as a small kernel, so a helper waits a little for the next job.
constexpr std::chrono::microseconds kLinger{100};

struct Job {
  const std::function<void(Index)>& task;
  const Index count;
  Index taken = 0;
  std::atomic<Index> done{0};
  std::exception_ptr error{};
  Job* next = nullptr;
};

// The jobs that still have tasks to take. Nothing here has a destructor, since a helper may
// outlive the main thread.
std::atomic<Job*> board{nullptr};
std::atomic<bool> locked{false};
std::atomic<Index> helpers{0};

// Held for a few instructions, so sleeping on it would cost far more than spinning.
struct BoardLock {
  BoardLock() {
    while (locked.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  ~BoardLock() { locked.store(false, std::memory_order_release); }
};

void post(Job& job) {
  BoardLock lock;
  job.next = board;
  board = &job;
}

void remove(Job* job) {
  if (board == job) return board.store(job->next);
  Job* before = board;
  while (before->next != job) before = before->next;
  before->next = job->next;
}

// Runs one task of `job`, or of any job if that is null. Returns false if there was none.
bool run_one(Job* job) {
  Index number;
  {
    BoardLock lock;
    if (!job) job = board;
    if (!job || job->taken == job->count) return false;
    number = job->taken++;
    if (job->taken == job->count) remove(job);
  }
  try {
    job->task(number);
  } catch (const std::exception&) {  // the job's owner throws it again
    BoardLock lock;
    job->error = std::current_exception();
  }
  job->done++;
  return true;
}

void help() {
  using Clock = std::chrono::steady_clock;
  FlushDenormals flush;
  for (auto idle_since = Clock::now(); Clock::now() - idle_since < kLinger;) {
    if (board && run_one(nullptr)) {
      idle_since = Clock::now();
    } else {
      std::this_thread::yield();
    }
  }
  helpers--;
  // A job that was posted just now may have counted on this helper.
  while (run_one(nullptr)) continue;
}

}  // namespace

void parallel(const Pool& pool, Index count, const std::function<void(Index)>& task) {
  if (count <= 1 || pool.threads <= 1) {
    for (Index i = 0; i < count; i++) task(i);
    return;
  }
  Job job{task, count};
  post(job);
  for (Index missing = std::min(count, pool.threads) - 1 - helpers; missing > 0; missing--) {
    helpers++;
    pool.schedule(pool.context, help);
  }
  while (run_one(&job)) continue;
  while (job.done < count) std::this_thread::yield();
  if (job.error) std::rethrow_exception(job.error);
}

Index tasks_for(const Pool& pool, Index work, Index most_per_thread) {
  const Index worth = work / kLeastWork, threads = pool.threads;
  if (worth <= threads || threads == 1) return std::clamp<Index>(worth, 1, threads);
  return threads * std::clamp<Index>(worth / (8 * threads), 1, most_per_thread);
}

void PartialSums::add_up(const Pool& pool) const {
  if (!result_ || parts_ == 1) return;
  parallel_ranges(pool, size_, 4 * size_ * parts_ / kLanes, [&](Range range) {
    across(range.size(), [&](Lanes at) {
      Vec total{};
      for (Index part = 0; part < parts_; part++) total += at((*this)[part] + range.first);
      at.set(result_ + range.first, total);
    });
  });
}
