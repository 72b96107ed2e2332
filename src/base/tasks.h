#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

#include "base/errors.h"
#include "lance_nd/control.h"

namespace lance_nd {

int CoreCount();

/// How many threads a loop should get: all cores, or far more if it mostly waits for round trips.
/// For example `ParallelFor(count, body, ThreadsFor(store.is_remote()))`.
int ThreadsFor(bool waits_for_round_trips);

/// How many more threads some groups may have at work, besides those that wait for them.
using SpareThreads = std::atomic<int>;

/// Runs tasks on Arrow's CPU pool. A thread that waits runs tasks too, so groups can nest without
/// deadlock. After the first error, tasks that have not started are dropped.
class TaskGroup {
 public:
  TaskGroup();
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  /// Drops the tasks that have not started, and waits for the others.
  ~TaskGroup();

  /// Lets more tasks than there are cores run at once, on a pool of threads that mostly wait.
  void AllowThreads(int threads);

  /// Takes its threads from `spare`. While there is none, tasks run only when someone waits.
  /// Call it before the first `Spawn`.
  void DrawFrom(std::shared_ptr<SpareThreads> spare);

  /// `weight` is what the task counts for in `WaitUntilWeight`: usually the bytes that it holds.
  void Spawn(std::function<Status()> task, size_t weight = 1);

  /// Returns when the unfinished tasks weigh at most `limit`.
  Status WaitUntilWeight(size_t limit);
  Status Wait() { return WaitUntilWeight(0); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Calls `body` for 0 to `count` - 1, on up to `threads` threads (0: all cores), which may be more
/// than there are cores.
Status ParallelFor(size_t count, const std::function<Status(size_t)>& body, int threads = 0);

/// Adds up work done on several threads, and reports it through a `Control`.
class ProgressMeter {
 public:
  ProgressMeter(const Control& control, int64_t total) : control_(control), total_(total) {}

  /// Returns `Cancelled` if the caller has asked to stop.
  Status Advance(int64_t amount);

 private:
  const Control& control_;
  const int64_t total_;
  std::mutex mutex_;
  int64_t done_ = 0;
};

}  // namespace lance_nd
