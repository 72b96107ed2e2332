#pragma once

#include <functional>
#include <span>

#include "archive/sources/sources.h"
#include "formats/worker/workers.h"
#include "lance_nd/netcdf.h"
#include "maintenance/edit/gate.h"
#include "task/task.h"

namespace lance_nd::archive {

/// Hands over each file in order, or the `InvalidArgument` that says why it cannot be read.
Status DecodeFiles(std::span<const FoundFile> files, const IngestOptions& options, bool is_raw,
                   const std::function<Status(size_t index, Result<netcdf::SourceFile>)>& consume);

struct Loaded {
  /// What its row records, or would.
  model::Source source;
  /// A rule has deleted it, so it has no row.
  bool is_withheld = false;
};

/// Hears of each file in order, or why it has failed. An error ends the load.
using OnLoaded = std::function<Status(size_t index, Result<Loaded> outcome)>;

/// Writes a row for each file. Only the fault of a file goes to `on_loaded`; others are returned.
Status LoadFiles(std::span<const FoundFile> files, const IngestOptions& options,
                 const edit::Admission& admission, Writer& writer, const OnLoaded& on_loaded);

/// Files that were loaded on one version must not land on another that has other rules. If that
/// is why `run` fails, it is called again.
Status CheckSameRules(const table::Snapshot* loaded_on, const table::Snapshot* latest);
Status RetryIfRulesChange(const std::function<Status()>& run);

extern const task::Kind kLoadTask;

}  // namespace lance_nd::archive
