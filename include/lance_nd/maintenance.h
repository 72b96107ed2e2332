#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/compute/type_fwd.h>

#include "lance_nd/control.h"
#include "lance_nd/table.h"
#include "lance_nd/versions.h"
#include "lance_nd/writer.h"

/// Each change here makes at most one version, advances the handle that it is given, and on an
/// error leaves the table as it was. Only `CleanupOldVersions` and `Purge` free space.
///
/// With `dry_run`, a call works out its plan, writes nothing, and returns what the real run would,
/// down to the number of the version.
namespace lance_nd {

struct DeleteOptions {
  Control control;
  bool dry_run = false;
  /// Whether the result gets `source_files`. For many rows, that takes longer than the delete.
  bool list_source_files = true;
  CommitNote note;
  /// Also makes it a rule, which keeps away every later file that matches. It needs a predicate
  /// that is a text.
  bool standing = false;
};

struct DeleteResult {
  uint64_t version = 0;
  int64_t rows_deleted = 0;
  /// Of those rows that have one, in row order.
  std::vector<std::string> source_files;
  /// The id of the rule that it has made, or 0.
  int64_t rule = 0;
};

/// Removes the rows for which the predicate is true; where it is null, the row stays. It reads the
/// values, never the stats, and writes deletion files only. If nothing matches, no version is made.
/// A sync leaves out the files that have the bytes of these rows, under any name.
arrow::Result<DeleteResult> Delete(Table& table, std::string_view predicate,
                                   const DeleteOptions& options = {});
arrow::Result<DeleteResult> Delete(Table& table, const arrow::compute::Expression& predicate,
                                   const DeleteOptions& options = {});

struct CompactOptions {
  /// On disk. The table remembers it.
  int64_t target_fragment_bytes = kTablesFragmentBytes;
  /// Neighbours below this share of the target are merged. At most 0.5.
  double small_fraction = 0.5;
  /// A fragment above this multiple of the target is split. At least 2.
  double large_factor = 2;
  /// A fragment with at least this share of its rows deleted is rewritten. Above 1: never.
  double deleted_fraction = 0.1;
  /// Merges fragments that have similar variables, wherever they lie. This gives up the row order.
  bool cluster = false;
  /// Orders all rows by these keys, with missing values last; by several along a Hilbert curve.
  /// Each is an attribute, a variable's `.min` or `.max`, or an expression. A variable's name alone
  /// means its minimum. The table remembers them, and later compactions and syncs follow them.
  std::vector<std::string> sort_by;
  /// How far the process may grow. A single array that is encoded anew is held whole, whatever its
  /// size.
  int64_t memory_limit = int64_t{4} << 30;
  Control control;
  bool dry_run = false;
  /// Writes the new fragments. `memory_limit` then holds for each task.
  Executor executor;
  /// As `sort_by`, but by the first key, then by the second, and so on.
  std::vector<std::string> order_by;
  /// Makes the table forget its keys, as `cluster` does too.
  bool forget_order = false;
  CommitNote note;
};

struct CompactResult {
  uint64_t version = 0;
  /// Those rewritten. The fragments behind them only take new ids, which keeps the row order.
  int64_t fragments_removed = 0;
  /// In a dry run an estimate, since it depends on how well the rows compress together.
  int64_t fragments_added = 0;
  /// The data and deletion files of the rewritten fragments.
  int64_t files_removed = 0;
  int64_t files_added = 0;
  /// The ids that the rewritten fragments had.
  std::vector<uint64_t> replaced;
  /// The rows that an index of Lance's does not cover afterwards. Lance still finds them, by a
  /// scan.
  int64_t rows_unindexed = 0;
};

/// Rewrites fragments that are too small, too large or full of deleted rows, drops the names
/// that no row has, and renews stale stats. Rows keep their order unless the options or the table
/// ask for another, and a second call finds nothing to do.
arrow::Result<CompactResult> Compact(Table& table, const CompactOptions& options = {});

struct CleanupOptions {
  /// 14 days, or zero if `keep` is set.
  static constexpr auto kDefaultAge = std::chrono::nanoseconds::min();

  /// A version's age counts from when the next one replaced it.
  std::chrono::nanoseconds older_than = kDefaultAge;
  /// This many of the newest versions stay whatever their age. The latest always does.
  std::optional<int64_t> keep;
  Control control;
  bool dry_run = false;
};

struct CleanupResult {
  int64_t old_versions = 0;
  int64_t bytes_removed = 0;
  /// Old enough to go, but tagged, pinned or the start of a branch.
  std::vector<uint64_t> held_versions;
};

/// Removes old versions, the files that only they need, and what crashed writers left more than
/// 7 days ago. It makes no version. If a version that it would keep lacks a file, it removes
/// nothing and fails with `Corrupt`.
arrow::Result<CleanupResult> CleanupOldVersions(const Table& table, const CleanupOptions& options);
arrow::Result<CleanupResult> CleanupOldVersions(const Table& table,
                                                std::chrono::nanoseconds older_than);

/// The message of a version, or of a tag on that version.
struct KeptMessage {
  uint64_t version = 0;
  /// Empty for the version's own message.
  std::string tag;
  std::string message;
};

struct PurgeResult {
  uint64_t version = 0;
  /// From the latest version. Rows that only older ones had are not counted.
  int64_t rows_deleted = 0;
  int64_t old_versions = 0;
  int64_t bytes_removed = 0;
  std::vector<uint64_t> removed_versions;
  /// Of the matching rows of all versions, sorted.
  std::vector<std::string> source_files;
  /// Data files that are in no version but may be a running writer's, and so were left unread.
  std::vector<std::string> unchecked_files;
  /// The names of Lance's indices that went too, since they may hold the rows' values.
  std::vector<std::string> indices_dropped;
  /// Texts that stay, and may quote what was purged: the messages of the versions and tags that are
  /// left, and the standing rules. A purge cannot judge them.
  std::vector<KeptMessage> messages;
  std::vector<std::string> rules;
};

struct PurgeOptions {
  Control control;
  bool dry_run = false;
  /// Sees the plan before anything changes. If it returns false, the purge is `Cancelled`.
  std::function<bool(const PurgeResult& plan)> confirm;
  CommitNote note;
};

/// Removes the matching rows for good, also those deleted earlier or only in old versions: rewrites
/// the fragments that hold them, removes every version that does, and checks that none is left.
/// It refuses while a tag, pin, branch or detached version holds them. If it is interrupted, run it
/// again.
arrow::Result<PurgeResult> Purge(Table& table, std::string_view predicate,
                                 const PurgeOptions& options = {});

struct FragmentInfo {
  uint64_t id = 0;
  /// Without the deleted ones.
  int64_t rows = 0;
  int64_t deleted_rows = 0;
  /// Of its data files.
  int64_t bytes = 0;
  bool needs_compaction = false;
};

/// A further column or attribute field for a name whose type differs between rows.
struct Sibling {
  std::string name;
  /// As a predicate spells it.
  std::string field;
};

/// A command that is worth running.
struct Advice {
  /// For a shell, with the table's path quoted.
  std::string command;
  std::string reason;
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
  /// About how much of `bytes` deleted rows take. It is reclaimable after a compaction.
  int64_t deleted_bytes = 0;
  /// In the order in which to run them. Empty if the table is in good shape.
  std::vector<Advice> advice;
  int64_t target_fragment_bytes = 0;
  /// The keys that the table remembers.
  std::vector<std::string> sort_by;
  std::vector<std::string> order_by;
};

/// Judges the fragments by `target_fragment_bytes`.
arrow::Result<TableInfo> Info(const Table& table,
                              int64_t target_fragment_bytes = kTablesFragmentBytes);

}  // namespace lance_nd
