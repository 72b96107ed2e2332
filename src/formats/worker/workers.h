#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <arrow/util/cancel.h>

#include "base/errors.h"
#include "lance_nd/dataset.h"

/// Reads and writes NetCDF files in worker processes, since libnetcdf is not thread-safe and may
/// crash on a damaged file. Any number of calls may run at the same time.
namespace lance_nd::netcdf {

struct SourceFile {
  Dataset dataset;
  int64_t mtime_ns = 0;
  int64_t size = 0;
  std::string checksum;

  /// The dataset has a form of its own in a message.
  auto Fields() { return std::tie(mtime_ns, size, checksum); }
};

struct ReadOptions {
  /// Leave values and attributes as they lie in the file instead of CF-decoding them.
  bool raw = false;
  /// The number of workers; 0 for one per core.
  int jobs = 0;
  /// Global attributes that the caller will set. A file's own attribute of such a name moves into
  /// the encoding record, from which export restores it. `lance_nd_encoding` is always one.
  std::vector<std::string> displaced_attrs;
  arrow::StopToken stop;
};

/// Calls `consume` on this thread, once per path and in their order, with the file or with the
/// `InvalidArgument` that says why it cannot be read. Workers run ahead within a bounded number of
/// bytes. An error from `consume`, or a stop request, ends the workers and is returned.
Status ReadFiles(const std::vector<std::string>& paths, const ReadOptions& options,
                 const std::function<Status(size_t index, Result<SourceFile>)>& consume);

struct ExportJob {
  std::string path;
  Dataset dataset;
  /// The first bytes of `path`, up to a '/', name a folder that exists. The folders after those are
  /// made, and must not be links. By default there are none.
  size_t folder_bytes = path.rfind('/') + 1;
};

/// Hears of a job whose row has no form as a file, on any thread. An error ends the export.
using OnUnwritable = std::function<Status(const ExportJob& job, const Status& reason)>;

/// Writes a file for each job that `next` returns (on this thread) until it returns none, and stops
/// at the first error. Never overwrites, and leaves no partial file.
Status WriteFiles(const std::function<Result<std::optional<ExportJob>>()>& next, int jobs,
                  const arrow::StopToken& stop, const OnUnwritable& on_unwritable = {});

}  // namespace lance_nd::netcdf
