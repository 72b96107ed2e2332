#pragma once

#include <string>
#include <vector>

#include "lance_nd/netcdf.h"
#include "table/environment.h"

namespace lance_nd::archive {

/// `Sync` for callers that bring their own store, clock or retry delay.
Result<SyncResult> SyncTable(const table::Environment& environment,
                             const std::vector<std::string>& sources, const SyncOptions& options);

}  // namespace lance_nd::archive
