#pragma once

#include <span>

#include "base/tasks.h"
#include "table/commit/new_files.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// Writes these rows of one fragment, in this order, as a fragment that has no id yet. It goes a
/// leaf at a time, and reads one that does not fit into `memory` in several passes.
Result<table::Fragment> Permute(const table::Snapshot& snapshot, table::NewFiles& files,
                                const table::Fragment& source, std::span<const int64_t> rows,
                                size_t memory, ProgressMeter& meter);

}  // namespace lance_nd::maintenance
