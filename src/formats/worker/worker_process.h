#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "base/errors.h"
#include "formats/worker/channel.h"

namespace lance_nd::netcdf {

/// How often a thread that waits for workers looks at its stop token.
inline constexpr std::chrono::milliseconds kStopPollInterval{20};

/// `jobs`, or if that is not positive the number of cores that this process may use.
int WorkerCount(int jobs);

/// A running `lance-nd-worker`. It ends with this object, or with the thread that started it.
class WorkerProcess {
 public:
  /// Returns once the worker has answered. `cancelled` must outlive it.
  static Result<std::unique_ptr<WorkerProcess>> Start(const std::atomic<bool>& cancelled);

  WorkerProcess(pid_t pid, Channel channel) : pid_(pid), channel_(std::move(channel)) {}
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { End(); }

  Channel& channel() { return channel_; }

  /// Kills the worker if it still runs, and returns its wait status.
  int End();

 private:
  pid_t pid_;
  int wait_status_ = 0;
  Channel channel_;
};

/// For example "Segmentation fault" or "exit code 127".
std::string DescribeEnd(int wait_status);

/// 0 if it did not exit by itself.
int ExitCodeOf(int wait_status);
/// Says why a worker has ended while it read a file, without the file's name.
Status CrashError(int wait_status);

}  // namespace lance_nd::netcdf
