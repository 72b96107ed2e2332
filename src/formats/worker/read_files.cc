#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include <arrow/buffer.h>

#include "formats/worker/protocol.h"
#include "formats/worker/read_ahead.h"
#include "formats/worker/workers.h"

namespace lance_nd::netcdf {
namespace {

/// Small files are asked for several at a time, so that a worker never waits for a request. Large
/// ones are not, so that they spread evenly.
constexpr int64_t kSmallFileBytes = 1024 * 1024;
constexpr size_t kSmallFilesInFlight = 8;

/// What a worker takes with a small file.
constexpr int64_t kWorkerBytes = 32 * 1024 * 1024;

using Files = ReadAhead<Result<SourceFile>>;

/// A file that a worker is asked for, and what it has been granted.
struct Order {
  size_t index = 0;
  Needs needs{kUnaskedValueBytes};
  int64_t reserved = 0;
  /// It has no name, and so goes with this process however that ends.
  std::shared_ptr<FileDescriptor> scratch;

  std::string scratch_path() const {
    return scratch ? fmt::format("/proc/{}/fd/{}", getpid(), scratch->fd()) : "";
  }
};

Result<std::shared_ptr<FileDescriptor>> MakeScratch() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "lance-nd-XXXXXX";
  auto file = std::make_shared<FileDescriptor>(error ? -1 : mkostemp(name.data(), O_CLOEXEC));
  if (file->closed()) {
    return InvalidArgument("it is too large to inflate in memory, and TMPDIR takes no file ({})",
                           error ? error.message() : std::strerror(errno));
  }
  unlink(name.c_str());
  return file;
}

/// Keeps one worker busy, and replaces it when it dies.
class Feeder {
 public:
  Feeder(const std::vector<std::string>& paths, const ReadOptions& options, Files& files)
      : paths_(paths), options_(options), files_(files) {}

  Status Run() {
    while (true) {
      if (in_flight_.empty() && !needy_.empty()) Grant();
      while (needy_.empty() && in_flight_.size() < wanted_in_flight_) {
        const std::optional<size_t> index = files_.Claim();
        if (!index) break;
        Place({*index});
      }
      if (in_flight_.empty() && needy_.empty()) return Status::OK();
      if (in_flight_.empty()) continue;
      // The consumer may be waiting for one of the needy, which come before.
      if (needy_.empty() && in_flight_.front().reserved == 0)
        files_.Reserve(in_flight_.front().index, 0);
      ARROW_RETURN_NOT_OK(AwaitFirst());
    }
  }

 private:
  void Ask(const Order& order) {
    request_.Clear();
    request_.Put(Request::kRead);
    request_.Put(ReadRequest{paths_[order.index], options_.raw, options_.displaced_attrs,
                             options_.split_bytes, order.needs.value_bytes, order.scratch_path()});
    // A dead worker shows when its answer is due, after those that it did give.
    ARROW_UNUSED(worker_->channel().Send(request_));
  }

  void Place(Order order) {
    if (worker_) Ask(order);
    in_flight_.push_back(std::move(order));
  }

  void Grant() {
    Order order = std::move(needy_.extract(needy_.begin()).mapped());
    wanted_in_flight_ = 1;
    if (order.needs.scratch && !order.scratch) {
      const Status made = MakeScratch().Value(&order.scratch);
      if (!made.ok()) return Fail(order, made);
    }
    // The worker and this process both hold the values for a moment.
    const int64_t wanted = 2 * order.needs.value_bytes;
    files_.Reserve(order.index, wanted - std::exchange(order.reserved, wanted));
    Place(std::move(order));
  }

  void Fail(const Order& order, const Status& reason) {
    files_.Put(order.index, At(paths_[order.index], reason), order.reserved, 0);
  }

  Status AwaitFirst() {
    while (true) {
      const bool fresh = !worker_;
      if (fresh) {
        ARROW_ASSIGN_OR_RAISE(worker_, WorkerProcess::Start(files_.ended()));
        for (const Order& pending : in_flight_) Ask(pending);
      }
      auto answer = worker_->channel().Receive();
      if (answer.status().IsCancelled()) return answer.status();
      if (answer.ok()) {
        Take(std::move(in_flight_.front()), *answer);
        break;
      }
      const int wait_status = std::exchange(worker_, nullptr)->End();
      const bool lacks_memory = answer.status().IsOutOfMemory();
      // An earlier file may have done the damage, so only a fresh worker's crash counts.
      if (!lacks_memory && !fresh && ExitCodeOf(wait_status) != kExitOutOfTime) continue;
      Fail(in_flight_.front(), lacks_memory ? InvalidArgument("not enough memory to read the file")
                                            : CrashError(wait_status));
      break;
    }
    in_flight_.pop_front();
    return Status::OK();
  }

  void Take(Order order, const std::shared_ptr<arrow::Buffer>& bytes) {
    MessageReader message(bytes);
    auto answer = message.Get<Result<ReadAnswer>>();
    if (answer.ok() && answer->needs) {
      order.needs = {std::max(order.needs.value_bytes, answer->needs->value_bytes),
                     answer->needs->scratch};
      needy_.emplace(order.index, order);
      return;
    }
    const auto finish = [&]() -> Result<SourceFile> {
      ARROW_RETURN_NOT_OK(answer);
      SourceFile& file = answer->file;
      ARROW_ASSIGN_OR_RAISE(file.dataset, datasets_.Get(message));
      if (file.tiles.variables.empty()) return std::move(file);
      file.tiles.path = order.scratch ? order.scratch_path() : paths_[order.index];
      file.tiles.scratch = order.scratch;
      if (order.scratch) file.tiles.state.clear();
      return std::move(file);
    };
    const bool is_small = bytes->size() < kSmallFileBytes && order.reserved == 0;
    wanted_in_flight_ = is_small ? kSmallFilesInFlight : 1;
    // A scratch file keeps its grant, so that few of them wait at once.
    files_.Put(order.index, finish(), order.reserved,
               order.scratch ? order.reserved : bytes->size());
  }

  const std::vector<std::string>& paths_;
  const ReadOptions& options_;
  Files& files_;
  std::unique_ptr<WorkerProcess> worker_;
  std::deque<Order> in_flight_;
  /// By index. They are asked for again, one at a time, once there is memory for them.
  std::map<size_t, Order> needy_;
  size_t wanted_in_flight_ = 1;
  MessageWriter request_;
  DatasetReader datasets_;
};

}  // namespace

Status ReadFiles(const std::vector<std::string>& paths, const ReadOptions& options,
                 const std::function<Status(size_t index, Result<SourceFile>)>& consume) {
  const int64_t memory = options.memory_limit / 2;
  // Idle workers take memory too, and may have half of it.
  const int64_t workers =
      std::clamp<int64_t>(memory / 2 / kWorkerBytes, 1, WorkerCount(options.jobs));
  Files files(paths.size(), std::max<int64_t>(memory - workers * kWorkerBytes, 0));
  return files.Run(
      workers, options.stop, [&] { return Feeder(paths, options, files).Run(); }, consume);
}

}  // namespace lance_nd::netcdf
