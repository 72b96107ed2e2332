#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/control.h"
#include "lance_nd/executor.h"
#include "lance_nd/table.h"

namespace lance_nd {

struct VerifyOptions {
  /// Also check the files that only other versions need. All manifests are checked anyway.
  bool all_versions = false;
  /// Commit a version without the latest one's damaged rows. A sync then brings them back.
  bool drop_damaged = false;
  Control control;
  Executor executor;
  /// Says how many rows `drop_damaged` would drop and what `repair_from` would restore, and changes
  /// nothing.
  bool dry_run = false;
  CommitNote note;
  /// A copy of the table, from which damaged and missing files are restored first. It is reached
  /// with `repair_storage`.
  std::string repair_from;
  StorageOptions repair_storage;
};

struct Problem {
  /// Below the table's folder.
  std::string file;
  std::string message;
  /// Those of the versions checked that it affects, ascending.
  std::vector<uint64_t> versions;
  /// The rows that cannot be trusted in the newest of those, and their sources as far as readable.
  int64_t rows = 0;
  std::vector<std::string> source_files;
};

struct VerifyResult {
  /// The version checked, or the one that `drop_damaged` made.
  uint64_t version = 0;
  std::vector<Problem> problems;
  /// The newest version, up to the one checked, in which nothing is damaged.
  std::optional<uint64_t> newest_sound_version;
  int64_t files_checked = 0;
  int64_t bytes_checked = 0;
  /// Data files of other writers, which can only be decoded and checked for sense.
  int64_t files_without_checksums = 0;
  /// Whether `repair_from` mended all damage, or `drop_damaged` made a sound version. After the
  /// latter, `problems` still says what was wrong.
  bool repaired = false;
  int64_t rows_dropped = 0;
  /// Those that `repair_from` has mended. They are not among the `problems`, but in a dry run.
  std::vector<std::string> files_restored;

  bool ok() const { return problems.empty(); }
};

/// Checks every byte of the handle's version against its checksums, then its row counts, shapes
/// and stats. Damage is part of the result, not an error. `drop_damaged` advances the handle.
arrow::Result<VerifyResult> Verify(Table& table, const VerifyOptions& options = {});

/// Checks the latest version, even if it is too damaged to open.
arrow::Result<VerifyResult> Verify(std::string_view uri, const VerifyOptions& options = {},
                                   const StorageOptions& storage = {});

}  // namespace lance_nd
