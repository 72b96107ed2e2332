#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include <arrow/util/io_util.h>

#include "base/errors.h"
#include "lance_nd/netcdf.h"

namespace lance_nd::archive {

/// A Python process that writes what an xarray engine opens as NetCDF-4 files. Its side is
/// python/lance_nd/_convert. For one thread at a time.
class EngineProcess {
 public:
  /// `options` must outlive it.
  explicit EngineProcess(const IngestOptions& options) : options_(options) {}
  EngineProcess(const EngineProcess&) = delete;
  EngineProcess& operator=(const EngineProcess&) = delete;
  ~EngineProcess() { End(); }

  /// Does nothing if it runs. An error means that no source can be read.
  Status Start();

  /// It must run. An error is `Cancelled`, or else the `InvalidArgument` that says what is wrong
  /// with this source. If that has ended the process, it can be started again.
  Status Convert(const std::string& source, const std::string& target);

 private:
  Status Spawn(std::string python, int socket);
  /// Sends a request and waits for the answer. An `IOError` says how the process has ended instead.
  Status Ask(const std::vector<std::string>& words);
  /// Kills it if it still runs, and returns its wait status.
  int End();

  const IngestOptions& options_;
  pid_t pid_ = 0;
  arrow::internal::FileDescriptor socket_;
};

/// For a load that reads no source, and so would not notice that its engine is missing.
Status CheckEngine(const IngestOptions& options);

}  // namespace lance_nd::archive
