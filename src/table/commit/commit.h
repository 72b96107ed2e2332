#pragma once

#include <functional>
#include <optional>

#include <arrow/util/cancel.h>

#include "lance_nd/control.h"
#include "table/commit/new_files.h"
#include "table/commit/transaction.h"
#include "table/snapshot.h"

namespace lance_nd::table {

struct Proposal {
  /// The content of the next version, and its `operation`. `Commit` numbers and stamps it.
  Manifest manifest;
  Transaction transaction;
  /// How many rows it removes and makes up for with new ones.
  int64_t rows_replaced = 0;
  uint64_t restored_version = 0;
  /// For a copy, which keeps the number of its source. The numbers between stay unused.
  uint64_t least_version = 0;
};

/// Empty if there is nothing to change.
using Proposed = Result<std::optional<Proposal>>;

/// Works out a change on top of `latest`, which is null if there is no table yet. It is called
/// again whenever a rival commits first.
using Propose = std::function<Proposed(const SnapshotPointer& latest)>;

struct CommitOptions {
  /// The version that the change started from, if any. It is not read again while it is the latest.
  SnapshotPointer base;
  /// Fail if a rival has overwritten or restored the table since `base`.
  bool needs_same_lineage = true;
  /// If the latest manifest is damaged, propose on the newest that is not.
  bool passes_damage = false;
  arrow::StopToken stop;
  CommitNote note;
};

/// The one way in which a table changes. Returns the new version, or the latest if nothing was
/// proposed. On success all is on disk. On any error but `CommitUnknown` the table is unchanged.
Result<SnapshotPointer> Commit(NewFiles& files, const CommitOptions& options,
                               const Propose& propose);

/// The latest version, if `Commit` would propose a change on it. For dry runs.
Result<SnapshotPointer> LatestToChange(const Environment& environment,
                                       const CommitOptions& options);

}  // namespace lance_nd::table
