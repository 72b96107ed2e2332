#pragma once

#include <memory>
#include <vector>

#include <arrow/util/cancel.h>

#include "table/commit/new_files.h"
#include "table/snapshot.h"

/// Puts stats right again after another writer has changed the table.
namespace lance_nd::write {

struct VariableWithStats {
  const file::Field* variable;
  const file::Field* stats;
};

/// The linked pairs, whatever their names.
std::vector<VariableWithStats> LinkedStats(const file::Schema& schema);

/// Names each column of stats after its variable, and drops those of none. Gives back the very same
/// schema if all is well.
std::shared_ptr<const file::Schema> WithStatsInPlace(std::shared_ptr<const file::Schema> schema);

struct StatsRenewal {
  /// If null, stale stats are only taken away, as for a dry run.
  table::NewFiles* files = nullptr;
  arrow::StopToken stop;
};

/// Gives the fragment true stats for each of these variables that it holds. Where its values are
/// damaged, it is left without. Returns whether there was anything to do.
Result<bool> RenewStats(const table::Snapshot& snapshot, std::span<const VariableWithStats> pairs,
                        const StatsRenewal& renewal, table::Fragment& fragment);

/// The version with true stats throughout, if it is to have stats. The very same if it has them.
Result<table::SnapshotPointer> WithTrueStats(const table::SnapshotPointer& snapshot,
                                             const StatsRenewal& renewal);

}  // namespace lance_nd::write
