#include "reliability/scheduler.h"

#include <future>
#include <thread>

#include <arrow/util/thread_pool.h>

#include "testing.h"

namespace lance_nd::reliability {
namespace {

// With the pool's only thread held, each job does all its own work, in an order that repeats.
class HeldThreadPool {
 public:
  HeldThreadPool() {
    Must(arrow::SetCpuThreadPoolCapacity(1));
    const auto hold = [released = release_.get_future().share()] { released.wait(); };
    Must(arrow::internal::GetCpuThreadPool()->Spawn(hold));
  }
  ~HeldThreadPool() { release_.set_value(); }

 private:
  std::promise<void> release_;
};

}  // namespace

void Scheduler::Run(const std::vector<std::function<void()>>& jobs) {
  const HeldThreadPool held;
  running_ = jobs.size();
  for (size_t job = 0; job < jobs.size(); ++job) waiting_.push_back(job);
  std::vector<std::jthread> threads;
  threads.reserve(jobs.size());
  for (size_t job = 0; job < jobs.size(); ++job) {
    threads.emplace_back([this, &jobs, job] {
      AwaitTurn(job);
      jobs[job]();
      if (!waiting_.empty() || !stepped_back_.empty()) GiveTurn(TakeWaiting());
    });
  }
  GiveTurn(TakeWaiting());
}

void Scheduler::Yield() {
  if (!waiting_.empty()) SwitchAway(waiting_);
}

void Scheduler::StepBack() {
  if (!waiting_.empty() || !stepped_back_.empty()) SwitchAway(stepped_back_);
}

void Scheduler::SwitchAway(std::vector<size_t>& queue) {
  const size_t self = running_;
  const size_t next = TakeWaiting();
  queue.push_back(self);
  GiveTurn(next);
  AwaitTurn(self);
}

size_t Scheduler::TakeWaiting() {
  if (waiting_.empty()) waiting_.swap(stepped_back_);
  std::swap(waiting_[choose_(waiting_.size())], waiting_.back());
  const size_t job = waiting_.back();
  waiting_.pop_back();
  return job;
}

void Scheduler::GiveTurn(size_t job) {
  const std::scoped_lock lock(mutex_);
  running_ = job;
  turn_changed_.notify_all();
}

void Scheduler::AwaitTurn(size_t job) {
  std::unique_lock lock(mutex_);
  turn_changed_.wait(lock, [&] { return running_ == job; });
}

}  // namespace lance_nd::reliability
