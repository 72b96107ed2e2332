#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "base/exceptions.h"
#include "formats/worker/protocol.h"
#include "formats/worker/worker_process.h"
#include "formats/worker/workers.h"

namespace lance_nd::netcdf {
namespace {

/// For the values that all workers together are writing. One job may pass it.
constexpr int64_t kMostBytesAtOnce = int64_t{192} << 20U;
constexpr int64_t kBytesForTiles = int64_t{64} << 20U;

int64_t ValueBytesOf(const ExportJob& job) {
  int64_t bytes = job.split.empty() ? 0 : kBytesForTiles;
  for (const Variable& variable : job.dataset.variables) {
    if (variable.values)
      bytes += variable.values->length() * std::max(variable.values->type()->byte_width(), 1);
  }
  return bytes;
}

/// Passes jobs to threads one at a time, so that memory holds at most one per worker.
class Handover {
 public:
  Status Give(ExportJob job, const arrow::StopToken& stop) {
    std::unique_lock lock(mutex_);
    const int64_t bytes = ValueBytesOf(job);
    ARROW_RETURN_NOT_OK(Wait(lock, stop, [&] {
      return !offered_ && (unfinished_ == 0 || bytes_ + bytes <= kMostBytesAtOnce);
    }));
    bytes_ += bytes;
    offered_ = std::move(job);
    ++unfinished_;
    changed_.notify_all();
    return Status::OK();
  }

  Status WaitUntilFinished(const arrow::StopToken& stop) {
    std::unique_lock lock(mutex_);
    return Wait(lock, stop, [&] { return unfinished_ == 0; });
  }

  /// None once the export has ended.
  std::optional<ExportJob> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ended_ || offered_; });
    if (ended_) return std::nullopt;
    changed_.notify_all();
    return std::exchange(offered_, std::nullopt);
  }

  void Finish(const ExportJob& job, const Status& status) {
    if (!status.ok()) return End(status);
    const std::lock_guard lock(mutex_);
    --unfinished_;
    bytes_ -= ValueBytesOf(job);
    changed_.notify_all();
  }

  void End(const Status& reason) {
    const std::lock_guard lock(mutex_);
    if (!ended_.exchange(true)) reason_ = reason;
    changed_.notify_all();
  }

  const std::atomic<bool>& ended() const { return ended_; }

 private:
  template <typename Condition>
  Status Wait(std::unique_lock<std::mutex>& lock, const arrow::StopToken& stop, Condition done) {
    while (true) {
      ARROW_RETURN_NOT_OK(stop.Poll());
      if (ended_) return reason_;
      if (done()) return Status::OK();
      changed_.wait_for(lock, kStopPollInterval);
    }
  }

  std::atomic<bool> ended_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<ExportJob> offered_;
  size_t unfinished_ = 0;
  int64_t bytes_ = 0;
  Status reason_;
};

// OK also if the worker has gone, since its answer then says why.
Status SendAll(const MessageWriter& request, const ExportJob& job, Channel& channel) {
  Status sent = channel.Send(request);
  for (bool has_more = !job.split.empty(); has_more && sent.ok();) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Tile> tile, job.next_tile());
    has_more = tile.has_value();
    MessageWriter message;
    message.Put(
        tile ? std::optional(TileHeader{job.split[tile->variable], tile->box, tile->corrections})
             : std::nullopt);
    if (tile) ARROW_RETURN_NOT_OK(PutArray(tile->values, message));
    sent = channel.Send(message);
  }
  return sent.IsCancelled() ? sent : Status::OK();
}

Status Ask(const MessageWriter& request, const ExportJob& job, WorkerProcess& worker) {
  ARROW_RETURN_NOT_OK(SendAll(request, job, worker.channel()));
  const auto answer = worker.channel().Receive();
  if (answer.status().IsCancelled()) return answer.status();
  if (!answer.ok()) {
    return Status::IOError(fmt::format("cannot write {}: the writer crashed ({})", job.path,
                                       DescribeEnd(worker.End())));
  }
  MessageReader message(*answer);
  const auto outcome = message.Get<Status>();
  return message.status() & outcome;
}

Status Write(const ExportJob& job, WorkerProcess& worker) {
  std::random_device random;
  const std::string partial_name = fmt::format(".lance-nd-{:08x}{:08x}.part", random(), random());
  MessageWriter request;
  request.Put(Request::kWrite);
  request.Put(WriteRequest{job.path, job.folder_bytes, partial_name, job.split});
  ARROW_RETURN_NOT_OK(At(job.path, PutDataset(job.dataset, request)));

  Status status = Ask(request, job, worker);
  if (!status.ok()) {
    worker.End();
    unlink((job.path.substr(0, job.path.rfind('/') + 1) + partial_name).c_str());
  }
  return status;
}

// A failure of the disk would meet every other row too.
bool IsTheRowsFault(const Status& status) {
  return KindOf(status) == ErrorKind::kCorrupt ||
         (!status.ok() && !status.IsCancelled() && !status.IsIOError());
}

Status Serve(Handover& handover, const OnUnwritable& on_unwritable) {
  std::unique_ptr<WorkerProcess> worker;
  while (const std::optional<ExportJob> job = handover.Take()) {
    if (!worker) {
      ARROW_ASSIGN_OR_RAISE(worker, WorkerProcess::Start(handover.ended()));
    }
    const Status status = Write(*job, *worker);
    if (!status.ok()) worker.reset();
    handover.Finish(*job,
                    on_unwritable && IsTheRowsFault(status) ? on_unwritable(*job, status) : status);
  }
  return Status::OK();
}

}  // namespace

Status WriteFiles(const std::function<Result<std::optional<ExportJob>>()>& next, int jobs,
                  const arrow::StopToken& stop, const OnUnwritable& on_unwritable) {
  Handover handover;
  std::vector<std::jthread> threads;
  const auto end = [](Handover* ending) { ending->End(Status::Cancelled("cancelled")); };
  const std::unique_ptr<Handover, decltype(end)> end_before_joining(&handover, end);

  const size_t workers = WorkerCount(jobs);
  while (true) {
    ARROW_ASSIGN_OR_RAISE(std::optional<ExportJob> job, next());
    if (!job) return handover.WaitUntilFinished(stop);
    if (threads.size() < workers) {
      threads.emplace_back([&] {
        const Status status = RunCatching([&] { return Serve(handover, on_unwritable); });
        if (!status.ok()) handover.End(status);
      });
    }
    ARROW_RETURN_NOT_OK(handover.Give(std::move(*job), stop));
  }
}

}  // namespace lance_nd::netcdf
