#pragma once

#include <functional>
#include <span>

#include "archive/sources/sources.h"
#include "formats/worker/workers.h"
#include "lance_nd/netcdf.h"
#include "task/task.h"

namespace lance_nd::archive {

/// Hands over each file in order, or the `InvalidArgument` that says why it cannot be read.
Status DecodeFiles(std::span<const FoundFile> files, const IngestOptions& options, bool is_raw,
                   const std::function<Status(size_t index, Result<netcdf::SourceFile>)>& consume);

/// Hears of each file in order: what its row records, or why it has none. An error ends the load.
using OnLoaded = std::function<Status(size_t index, Result<model::Source> outcome)>;

/// Writes a row for each file. Only the fault of a file goes to `on_loaded`; others are returned.
Status LoadFiles(std::span<const FoundFile> files, const IngestOptions& options, Writer& writer,
                 const OnLoaded& on_loaded);

extern const task::Kind kLoadTask;

}  // namespace lance_nd::archive
