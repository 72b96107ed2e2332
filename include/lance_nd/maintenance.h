#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/compute/type_fwd.h>

#include "lance_nd/control.h"
#include "lance_nd/table.h"
#include "lance_nd/writer.h"

/// Each change here makes at most one version, advances the handle that it is given, and on an
/// error leaves the table as it was. Only `CleanupOldVersions` frees space.
namespace lance_nd {

struct DeleteOptions {
  Control control;
};

struct DeleteResult {
  uint64_t version = 0;
  int64_t rows_deleted = 0;
};

/// Removes the rows for which the predicate is true; where it is null, the row stays. It reads the
/// values, never the stats, and writes deletion files only. If nothing matches, no version is made.
arrow::Result<DeleteResult> Delete(Table& table, std::string_view predicate,
                                   const DeleteOptions& options = {});
arrow::Result<DeleteResult> Delete(Table& table, const arrow::compute::Expression& predicate,
                                   const DeleteOptions& options = {});

struct CompactOptions {
  /// On disk.
  int64_t target_fragment_bytes = kDefaultFragmentBytes;
  /// Neighbours below this share of the target are merged. At most 0.5.
  double small_fraction = 0.5;
  /// A fragment above this multiple of the target is split. At least 2.
  double large_factor = 2;
  /// A fragment with at least this share of its rows deleted is rewritten. Above 1: never.
  double deleted_fraction = 0.1;
  /// Merges fragments that have similar variables, wherever they lie. This gives up the row order.
  bool cluster = false;
  /// A bound on the buffers. A single array that is encoded anew is held whole, whatever its size.
  int64_t memory_limit = int64_t{4} << 30;
  Control control;
};

struct CompactResult {
  uint64_t version = 0;
  /// Those rewritten. The fragments behind them only take new ids, which keeps the row order.
  int64_t fragments_removed = 0;
  int64_t fragments_added = 0;
  /// The data and deletion files of the rewritten fragments.
  int64_t files_removed = 0;
  int64_t files_added = 0;
};

/// Rewrites fragments that are too small, too large or full of deleted rows. Rows keep their order,
/// and a second call finds nothing to do.
arrow::Result<CompactResult> Compact(Table& table, const CompactOptions& options = {});

struct CleanupOptions {
  /// A version's age counts from when the next one replaced it.
  std::chrono::nanoseconds older_than = std::chrono::days{14};
  /// This many of the newest versions stay whatever their age. The latest always does.
  int64_t keep = 1;
  Control control;
};

struct CleanupResult {
  int64_t old_versions = 0;
  int64_t bytes_removed = 0;
  /// Old enough to go, but tagged or pinned.
  std::vector<uint64_t> held_versions;
};

/// Removes old versions and the files that only they need. It makes no version.
arrow::Result<CleanupResult> CleanupOldVersions(const Table& table, const CleanupOptions& options);
arrow::Result<CleanupResult> CleanupOldVersions(const Table& table,
                                                std::chrono::nanoseconds older_than);

struct VersionInfo {
  uint64_t version = 0;
  TimePoint timestamp;
  /// "create", "overwrite", "append", "delete", "compact", "restore" or "alter". Other Lance
  /// writers add "update", "index", "configure", "reserve" and "unknown".
  std::string operation;
  int64_t rows = 0;
  std::vector<std::string> tags;
};

/// All versions that the table has now, oldest first.
arrow::Result<std::vector<VersionInfo>> Versions(const Table& table);

struct RestoreOptions {
  Control control;
};

/// Commits the content of an earlier version as a new one, and returns its number.
arrow::Result<uint64_t> Restore(Table& table, const VersionRef& version,
                                const RestoreOptions& options = {});

struct FragmentInfo {
  uint64_t id = 0;
  /// Without the deleted ones.
  int64_t rows = 0;
  int64_t deleted_rows = 0;
  /// Of its data files.
  int64_t bytes = 0;
};

/// A further column or attribute field for a name whose type differs between rows.
struct Sibling {
  std::string name;
  /// As a predicate spells it.
  std::string field;
};

struct TableInfo {
  uint64_t version = 0;
  int64_t rows = 0;
  std::vector<std::string> variables;
  std::vector<Sibling> siblings;
  std::vector<FragmentInfo> fragments;
  /// Of this version's data files.
  int64_t bytes = 0;
  /// What a cleanup of all old versions would free now.
  int64_t reclaimable_bytes = 0;
};

arrow::Result<TableInfo> Info(const Table& table);

}  // namespace lance_nd
