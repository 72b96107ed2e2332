#pragma once

#include <functional>
#include <span>

#include "lance_nd/netcdf.h"
#include "maintenance/row_sources.h"
#include "netcdf/sources.h"
#include "table/task.h"

namespace lance_nd::netcdf {

/// What a row from this file records of it.
maintenance::Source Describe(const FoundFile& file, int64_t mtime_ns, int64_t size);

/// Hears of each file in order: what its row records, or why it has none. An error ends the load.
using OnLoaded = std::function<Status(size_t index, Result<maintenance::Source> outcome)>;

/// Writes a row for each file. Only the fault of a file goes to `on_loaded`; others are returned.
Status LoadFiles(std::span<const FoundFile> files, const IngestOptions& options, Writer& writer,
                 const OnLoaded& on_loaded);

Status RunLoadTask(const table::TaskCall& call);

}  // namespace lance_nd::netcdf
