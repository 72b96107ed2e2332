#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace lance_nd::reliability {

/// Gives each job a thread, and lets exactly one of them run at a time.
class Scheduler {
 public:
  /// `choose(count)` gives a number below `count`.
  explicit Scheduler(std::function<size_t(size_t count)> choose) : choose_(std::move(choose)) {}

  /// Returns when all have ended.
  void Run(const std::vector<std::function<void()>>& jobs);

  /// For the job that is running: lets another go on, if one is left, until it is chosen again.
  void Yield();
  /// The same, but it is not chosen before each of the others has ended or stepped back too.
  void StepBack();

 private:
  void SwitchAway(std::vector<size_t>& queue);
  size_t TakeWaiting();
  void GiveTurn(size_t job);
  void AwaitTurn(size_t job);

  const std::function<size_t(size_t)> choose_;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  std::vector<size_t> waiting_, stepped_back_;
  size_t running_ = 0;
};

}  // namespace lance_nd::reliability
