#include <sys/wait.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include <arrow/buffer.h>

#include "base/exceptions.h"
#include "formats/worker/protocol.h"
#include "formats/worker/worker_process.h"
#include "formats/worker/workers.h"

namespace lance_nd::netcdf {
namespace {

/// Files wait for the consumer up to these limits, which one file per worker may pass.
constexpr int64_t kMaxWaitingBytes = 64 * 1024 * 1024;
constexpr size_t kMaxWaitingFiles = 64;

/// Small files are asked for several at a time, so that a worker never waits for a request. Large
/// ones are not, so that they spread evenly.
constexpr int64_t kSmallFileBytes = 1024 * 1024;
constexpr size_t kSmallFilesInFlight = 8;

struct Outcome {
  Result<SourceFile> file;
  int64_t bytes = 0;
};

/// Hands out paths to threads, and their outcomes to the consumer in order.
class OrderedOutcomes {
 public:
  explicit OrderedOutcomes(size_t count) : count_(count) {}

  std::optional<size_t> Claim() {
    const size_t index = next_to_claim_++;
    return index < count_ ? std::optional(index) : std::nullopt;
  }

  void WaitForRoom(size_t index) {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] {
      return ended_ || index == next_to_take_ ||
             (waiting_bytes_ < kMaxWaitingBytes && waiting_.size() < kMaxWaitingFiles);
    });
  }

  void Put(size_t index, Outcome outcome) {
    std::unique_lock lock(mutex_);
    waiting_bytes_ += outcome.bytes;
    waiting_.emplace(index, std::move(outcome));
    const bool awaited = index == next_to_take_;
    lock.unlock();
    if (awaited) arrival_.notify_one();
  }

  Result<Outcome> Take(const arrow::StopToken& stop) {
    std::unique_lock lock(mutex_);
    while (true) {
      ARROW_RETURN_NOT_OK(stop.Poll());
      if (ended_) return reason_;
      if (auto node = waiting_.extract(next_to_take_)) {
        ++next_to_take_;
        waiting_bytes_ -= node.mapped().bytes;
        lock.unlock();
        room_.notify_all();
        return std::move(node.mapped());
      }
      arrival_.wait_for(lock, kStopPollInterval);
    }
  }

  void End(const Status& reason) {
    const std::lock_guard lock(mutex_);
    if (!ended_.exchange(true)) reason_ = reason;
    room_.notify_all();
    arrival_.notify_all();
  }

  const std::atomic<bool>& ended() const { return ended_; }

 private:
  const size_t count_;
  std::atomic<size_t> next_to_claim_ = 0;
  std::atomic<bool> ended_ = false;
  std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable arrival_;
  std::map<size_t, Outcome> waiting_;
  int64_t waiting_bytes_ = 0;
  size_t next_to_take_ = 0;
  Status reason_;
};

int ExitCodeOf(int wait_status) { return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0; }

Status CrashError(const std::string& path, int wait_status) {
  const int exit_code = ExitCodeOf(wait_status);
  if (exit_code == kExitFileShrank) {
    return InvalidArgument("{}: the file changed while being read; try again", path);
  }
  if (exit_code == kExitOutOfTime) {
    return InvalidArgument(
        "{}: reading the file takes more than the limit of {} seconds of processor time and {} "
        "for each MB; it is probably damaged",
        path, kProcessorSeconds, kProcessorSecondsPerMegabyte);
  }
  if (exit_code == kExitBlocked) {
    return InvalidArgument(
        "{}: reading the file has stood still for {} seconds; it is probably damaged", path,
        kBlockedSeconds);
  }
  return InvalidArgument("{}: the file crashed its reader ({}); it may be damaged", path,
                         DescribeEnd(wait_status));
}

/// Keeps one worker busy, and replaces it when it dies.
class Feeder {
 public:
  Feeder(const std::vector<std::string>& paths, const ReadOptions& options,
         OrderedOutcomes& outcomes)
      : paths_(paths), options_(options), outcomes_(outcomes) {}

  Status Run() {
    size_t wanted_in_flight = 1;
    while (true) {
      while (in_flight_.size() < wanted_in_flight) {
        const std::optional<size_t> index = outcomes_.Claim();
        if (!index) break;
        in_flight_.push_back(*index);
        if (worker_) Ask(*index);
      }
      if (in_flight_.empty()) return Status::OK();
      const size_t index = in_flight_.front();
      outcomes_.WaitForRoom(index);
      ARROW_ASSIGN_OR_RAISE(Outcome outcome, Await(index));
      in_flight_.pop_front();
      wanted_in_flight = outcome.bytes < kSmallFileBytes ? kSmallFilesInFlight : 1;
      outcomes_.Put(index, std::move(outcome));
    }
  }

 private:
  void Ask(size_t index) {
    request_.Clear();
    request_.Put(Request::kRead);
    request_.Put(ReadRequest{paths_[index], options_.raw, options_.displaced_attrs});
    // A dead worker shows when its answer is due, after those that it did give.
    ARROW_UNUSED(worker_->channel().Send(request_));
  }

  Result<Outcome> Await(size_t index) {
    while (true) {
      const bool fresh = !worker_;
      if (fresh) {
        ARROW_ASSIGN_OR_RAISE(worker_, WorkerProcess::Start(outcomes_.ended()));
        for (const size_t pending : in_flight_) Ask(pending);
      }
      auto answer = worker_->channel().Receive();
      if (answer.ok()) return Outcome{Parse(*answer), (*answer)->size()};
      if (answer.status().IsCancelled()) return answer.status();
      const int wait_status = std::exchange(worker_, nullptr)->End();
      if (answer.status().IsOutOfMemory()) {
        return Outcome{InvalidArgument("{}: not enough memory to read the file", paths_[index])};
      }
      // An earlier file may have done the damage, so only a fresh worker's crash counts.
      if (fresh || ExitCodeOf(wait_status) == kExitOutOfTime)
        return Outcome{CrashError(paths_[index], wait_status)};
    }
  }

  Result<SourceFile> Parse(const std::shared_ptr<arrow::Buffer>& answer) {
    MessageReader message(answer);
    ARROW_ASSIGN_OR_RAISE(SourceFile file, message.Get<Result<SourceFile>>());
    ARROW_ASSIGN_OR_RAISE(file.dataset, datasets_.Get(message));
    return file;
  }

  const std::vector<std::string>& paths_;
  const ReadOptions& options_;
  OrderedOutcomes& outcomes_;
  std::unique_ptr<WorkerProcess> worker_;
  std::deque<size_t> in_flight_;
  MessageWriter request_;
  DatasetReader datasets_;
};

}  // namespace

Status ReadFiles(const std::vector<std::string>& paths, const ReadOptions& options,
                 const std::function<Status(size_t index, Result<SourceFile>)>& consume) {
  OrderedOutcomes outcomes(paths.size());
  std::vector<std::jthread> threads;
  const auto end = [](OrderedOutcomes* ending) { ending->End(Status::Cancelled("cancelled")); };
  const std::unique_ptr<OrderedOutcomes, decltype(end)> end_before_joining(&outcomes, end);

  const size_t workers = std::min<size_t>(WorkerCount(options.jobs), paths.size());
  threads.reserve(workers);
  for (size_t i = 0; i < workers; ++i) {
    threads.emplace_back([&] {
      const Status status = RunCatching([&] { return Feeder(paths, options, outcomes).Run(); });
      if (!status.ok()) outcomes.End(status);
    });
  }
  for (size_t index = 0; index < paths.size(); ++index) {
    ARROW_ASSIGN_OR_RAISE(Outcome outcome, outcomes.Take(options.stop));
    ARROW_RETURN_NOT_OK(consume(index, std::move(outcome.file)));
  }
  return Status::OK();
}

}  // namespace lance_nd::netcdf
