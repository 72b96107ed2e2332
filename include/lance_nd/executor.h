#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <arrow/result.h>
#include <arrow/util/cancel.h>

#include "lance_nd/storage_options.h"

namespace lance_nd {

/// Has the tasks of one call run elsewhere, as on a Dask cluster. The caller's process plans and
/// commits, and reads no array. Tasks and their results are small byte strings without secrets.
struct Executor {
  /// Returns what `RunTask` gives for this task. It is called from several threads at once. It may
  /// run a task again, as when a worker has died.
  std::function<arrow::Result<std::string>(const std::string& task, const arrow::StopToken& stop)>
      run;
  /// How many tasks can run at a time.
  int slots = 1;

  explicit operator bool() const { return run != nullptr; }
};

/// Runs a task for the table at `uri`. It needs the same release of this library as the caller,
/// and must reach the table, the source files and the export folder by the same absolute paths.
/// An error is part of the result, and comes out in the caller's process.
std::string RunTask(std::string_view task, std::string_view uri, const StorageOptions& storage = {},
                    const arrow::StopToken& stop = {});

}  // namespace lance_nd
