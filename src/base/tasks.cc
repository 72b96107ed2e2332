#include "base/tasks.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>

#include <arrow/util/thread_pool.h>

#include "base/exceptions.h"

namespace lance_nd {
namespace {

// Starts its threads as they are needed. Nested loops share them, which bounds the open requests.
arrow::internal::ThreadPool* WaitingPool() {
  constexpr int kThreads = 128;
  static const auto pool = arrow::internal::ThreadPool::MakeEternal(kThreads);
  return pool.ok() ? pool->get() : arrow::internal::GetCpuThreadPool();
}

}  // namespace

int ThreadsFor(bool waits_for_round_trips) {
  constexpr int kRequestsInFlight = 64;
  return std::max(CoreCount(), waits_for_round_trips ? kRequestsInFlight : 1);
}

int CoreCount() { return std::max(1, arrow::GetCpuThreadPoolCapacity()); }

struct TaskGroup::State {
  struct Task {
    std::function<Status()> run;
    size_t weight;
  };

  std::mutex mutex;
  std::condition_variable finished;
  std::deque<Task> queue;
  size_t weight = 0;
  int pool_threads = 0;
  int thread_limit = CoreCount();
  std::shared_ptr<SpareThreads> spare;
  Status error;

  bool TakeThread() {
    if (pool_threads >= thread_limit) return false;
    if (spare && spare->fetch_sub(1) <= 0) {
      ++*spare;
      return false;
    }
    ++pool_threads;
    return true;
  }

  void ReturnThread() {
    --pool_threads;
    if (spare) ++*spare;
  }

  void RunNext(std::unique_lock<std::mutex>& lock) {
    Task task = std::move(queue.front());
    queue.pop_front();
    const bool dropped = !error.ok();
    lock.unlock();
    const Status status = dropped ? Status::OK() : RunCatching(task.run);
    task.run = nullptr;
    lock.lock();
    error &= status;
    weight -= task.weight;
    finished.notify_all();
  }
};

TaskGroup::TaskGroup() : state_(std::make_shared<State>()) {}

TaskGroup::~TaskGroup() {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->error &= Status::Cancelled("abandoned");
  }
  ARROW_UNUSED(Wait());
}

void TaskGroup::AllowThreads(int threads) {
  const std::scoped_lock lock(state_->mutex);
  state_->thread_limit = std::max(state_->thread_limit, threads);
}

void TaskGroup::DrawFrom(std::shared_ptr<SpareThreads> spare) { state_->spare = std::move(spare); }

void TaskGroup::Spawn(std::function<Status()> task, size_t weight) {
  auto* pool = arrow::internal::GetCpuThreadPool();
  weight = std::max<size_t>(weight, 1);
  {
    const std::scoped_lock lock(state_->mutex);
    state_->queue.push_back({std::move(task), weight});
    state_->weight += weight;
    if (!state_->TakeThread()) return;
    if (state_->thread_limit > CoreCount()) pool = WaitingPool();
  }
  // If the pool refuses, the thread that waits runs the task.
  ARROW_UNUSED(pool->Spawn([state = state_] {
    std::unique_lock lock(state->mutex);
    while (!state->queue.empty()) state->RunNext(lock);
    state->ReturnThread();
  }));
}

Status TaskGroup::WaitUntilWeight(size_t limit) {
  std::unique_lock lock(state_->mutex);
  while (state_->weight > limit) {
    if (state_->queue.empty()) {
      state_->finished.wait(lock);
    } else {
      state_->RunNext(lock);
    }
  }
  return state_->error;
}

Status ParallelFor(size_t count, const std::function<Status(size_t)>& body, int threads) {
  std::atomic<size_t> next = 0;
  const std::function<Status()> drain = [&]() -> Status {
    for (size_t index = next++; index < count; index = next++) {
      if (Status status = body(index); !status.ok()) {
        next = count;
        return status;
      }
    }
    return Status::OK();
  };
  const size_t workers = std::min<size_t>(count, threads > 0 ? threads : CoreCount());
  if (workers <= 1) return RunCatching(drain);
  TaskGroup group;
  group.AllowThreads(threads);
  for (size_t worker = 1; worker < workers; ++worker) group.Spawn(drain);
  const Status own = RunCatching(drain);
  return own & group.Wait();
}

Status ProgressMeter::Advance(int64_t amount) {
  if (control_.progress) {
    const std::scoped_lock lock(mutex_);
    done_ += amount;
    control_.progress(std::min(done_, total_), total_);
  }
  return control_.stop.Poll();
}

}  // namespace lance_nd
