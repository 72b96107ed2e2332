#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/control.h"
#include "lance_nd/maintenance.h"
#include "lance_nd/scanner.h"
#include "lance_nd/writer.h"

namespace lance_nd {

/// Expands files, folders (searched recursively for NetCDF extensions) and globs (`**` recurses) to
/// a sorted list in which each file stands once. A folder or glob that gives nothing is an error.
arrow::Result<std::vector<std::string>> FindNetCdfFiles(const std::vector<std::string>& files,
                                                        const StorageOptions& storage = {});

struct IngestOptions {
  /// Unlike a plain `Writer`, ingest keeps stats and refuses no type.
  WriteOptions write{.casting = Casting::kAuto, .stats = true};
  /// Reader processes; 0 for one a core.
  int jobs = 0;
  /// Go on after a file that cannot be read or does not fit the table.
  bool skip_errors = false;
  /// The attribute that gets each file's path. If empty, no `source_*` attribute is added.
  std::string file_attribute = "source_file";
  /// Progress counts files. This stops the work, not `write.stop`.
  Control control;
  /// Called for each file once it is written or skipped, and for each warning about it.
  std::function<void(const std::string& path, const arrow::Status& outcome)> on_file;
  std::function<void(const std::string& message)> on_warning;
};

struct SkippedFile {
  std::string file;
  std::string reason;
};

struct IngestResult {
  uint64_t version = 0;
  int64_t files_written = 0;
  std::vector<SkippedFile> skipped;
  /// Those that this ingest added.
  std::vector<Sibling> siblings;
};

/// Writes a row for each file that `FindNetCdfFiles` gives, in that order and in one version.
arrow::Result<IngestResult> Ingest(const std::vector<std::string>& files, std::string_view uri,
                                   const IngestOptions& options = {});

/// `write.mode` and `skip_errors` have no effect: a sync creates the table if need be, and always
/// goes on after a bad file.
struct SyncOptions : IngestOptions {
  /// Files changed more recently than this are left for a later pass.
  std::chrono::nanoseconds min_age{};
  /// Commit after each so many files, so that an interrupted load resumes. 0 for one commit.
  int64_t commit_every = 0;
  /// Go on even if more than half of the rows from these paths would be removed.
  bool force_removal = false;
  /// Also write the unchanged files whose rows were deleted or purged.
  bool bring_back = false;
  /// Compact after a pass that changed something, if there is something to compact.
  bool compact = true;
  /// Reads no source file, so it counts one that would fail as written.
  bool dry_run = false;
};

struct SyncResult {
  /// 0 if there is no table.
  uint64_t version = 0;
  std::vector<std::string> added;
  std::vector<std::string> changed;
  std::vector<std::string> deleted;
  /// These keep the rows that they have, and are tried again by the next pass.
  std::vector<SkippedFile> failed;
  int64_t unchanged = 0;
  /// Left out because their rows were deleted or purged, and they have not changed since.
  int64_t withheld = 0;
  /// Younger than `min_age`.
  int64_t waiting = 0;
  int64_t fragments_compacted = 0;
};

/// Makes the rows from these files, folders and globs match what is there now: adds new files,
/// replaces changed ones and removes those that are gone, all in one version. Other rows stay.
arrow::Result<SyncResult> Sync(const std::vector<std::string>& files, std::string_view uri,
                               const SyncOptions& options = {});

struct ExportOptions {
  std::string filter;
  std::optional<std::vector<std::string>> project;
  /// Writer processes; 0 for one a core.
  int jobs = 0;
  /// Progress counts files.
  Control control;
  /// For a folder in a bucket.
  StorageOptions storage;
  Executor executor;
};

struct ExportResult {
  int64_t files_written = 0;
};

/// Writes each row back as a NetCDF file, under its path below the folder that the exported sources
/// have in common. Never writes outside `folder`, and writes nothing if any of the files exists.
/// It pins the version while it runs, if it may write to the table.
arrow::Result<ExportResult> Export(const Table& table, std::string_view folder,
                                   const ExportOptions& options = {});

}  // namespace lance_nd
