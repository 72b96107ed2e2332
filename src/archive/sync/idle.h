#pragma once

#include "archive/sources/sources.h"
#include "table/snapshot.h"

namespace lance_nd::archive {

/// Whether files and rows pair up one to one, each row with its file's location and stamp. A sync
/// then has nothing to do, and can spare itself the matching. If not, it may still have nothing.
Result<bool> RowsMirrorFiles(const table::Snapshot& latest, const Listing& listing,
                             const arrow::StopToken& stop);

}  // namespace lance_nd::archive
