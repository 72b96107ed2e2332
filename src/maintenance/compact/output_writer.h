#pragma once

#include "base/tasks.h"
#include "maintenance/compact/round.h"
#include "table/commit/new_files.h"
#include "task/task.h"

namespace lance_nd::maintenance {

/// Whether an output takes so few rows at a time from each source that they cannot just be copied.
bool IsScattered(const Output& output, std::span<const table::Fragment> fragments);

/// Writes one output of a round on `fragments`, here or through the executor of `files`. The result
/// has no id yet. Progress counts rows.
Result<table::Fragment> WriteOutput(const table::Snapshot& snapshot,
                                    std::span<const table::Fragment> fragments,
                                    const Output& output, table::NewFiles& files, size_t memory,
                                    ProgressMeter& meter, const arrow::StopToken& stop);

extern const task::Kind kRewriteTask;

}  // namespace lance_nd::maintenance
