#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <arrow/util/cancel.h>

#include "base/exceptions.h"
#include "formats/worker/worker_process.h"

namespace lance_nd::netcdf {

/// Hands out numbers to threads, and their outcomes to the consumer in order. What the threads and
/// the waiting outcomes hold stays within a budget, which only the next outcome may pass.
template <typename Outcome>
class ReadAhead {
 public:
  ReadAhead(size_t count, int64_t budget) : count_(count), budget_(budget) {}

  /// Runs `produce` on so many threads, and `consume` on this one.
  Status Run(size_t threads, const arrow::StopToken& stop, const std::function<Status()>& produce,
             const std::function<Status(size_t, Outcome)>& consume) {
    std::vector<std::jthread> producers;
    const auto end = [](ReadAhead* ending) { ending->End(Status::Cancelled("cancelled")); };
    const std::unique_ptr<ReadAhead, decltype(end)> end_before_joining(this, end);
    while (producers.size() < std::min(threads, count_)) {
      producers.emplace_back([&] {
        if (const Status status = RunCatching(produce); !status.ok()) End(status);
      });
    }
    for (size_t index = 0; index < count_; ++index) {
      ARROW_ASSIGN_OR_RAISE(Waiting next, Take(stop));
      ARROW_RETURN_NOT_OK(consume(index, std::move(next.outcome)));
      std::unique_lock lock(mutex_);
      ++consumed_;
      held_ -= next.bytes;
      lock.unlock();
      room_.notify_all();
    }
    return Status::OK();
  }

  std::optional<size_t> Claim() {
    const size_t index = next_to_claim_++;
    return index < count_ ? std::optional(index) : std::nullopt;
  }

  /// Waits until so many more bytes may be held for that outcome.
  void Reserve(size_t index, int64_t bytes) {
    constexpr size_t kMostWaiting = 64;
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] {
      return ended_ || index == consumed_ ||
             (bytes <= budget_ - held_ && waiting_.size() < kMostWaiting);
    });
    held_ += bytes;
  }

  /// From now on it counts for `bytes`, in place of what was `reserved` for it.
  void Put(size_t index, Outcome outcome, int64_t reserved, int64_t bytes) {
    std::unique_lock lock(mutex_);
    held_ += bytes - reserved;
    waiting_.emplace(index, Waiting{std::move(outcome), bytes});
    const bool is_awaited = index == consumed_;
    lock.unlock();
    if (is_awaited) arrival_.notify_one();
    if (reserved > bytes) room_.notify_all();
  }

  const std::atomic<bool>& ended() const { return ended_; }

 private:
  struct Waiting {
    Outcome outcome;
    int64_t bytes;
  };

  Result<Waiting> Take(const arrow::StopToken& stop) {
    std::unique_lock lock(mutex_);
    while (true) {
      ARROW_RETURN_NOT_OK(stop.Poll());
      if (ended_) return reason_;
      if (auto node = waiting_.extract(consumed_)) return std::move(node.mapped());
      arrival_.wait_for(lock, kStopPollInterval);
    }
  }

  void End(const Status& reason) {
    const std::lock_guard lock(mutex_);
    if (!ended_.exchange(true)) reason_ = reason;
    room_.notify_all();
    arrival_.notify_all();
  }

  const size_t count_;
  const int64_t budget_;
  std::atomic<size_t> next_to_claim_ = 0;
  std::atomic<bool> ended_ = false;
  std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable arrival_;
  std::map<size_t, Waiting> waiting_;
  int64_t held_ = 0;
  size_t consumed_ = 0;
  Status reason_;
};

}  // namespace lance_nd::netcdf
