#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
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
/// a sorted list in which each file stands once, also if links lead to it. Hidden names and
/// `lost+found` are passed over unless named. A folder or glob that gives nothing is an error.
arrow::Result<std::vector<std::string>> FindNetCdfFiles(const std::vector<std::string>& files,
                                                        const StorageOptions& storage = {});

/// The options of a table together with those of its source files, for `write.storage` and
/// `RunTask`. The sources then get nothing of the table's options, nor the table of theirs.
/// Without this, the same options serve both.
StorageOptions WithSourceOptions(StorageOptions table, const StorageOptions& sources);

/// Ties the keys that several clouds know, such as `endpoint`, to the cloud that these paths and
/// URIs use, so that no other cloud is sent there. It is an error if two of their clouds know one.
arrow::Result<StorageOptions> TieOptionsToCloud(const StorageOptions& storage,
                                                const std::vector<std::string>& uris);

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
  /// Globs for files and folders to pass over. One without a `/` matches a name at any depth.
  std::vector<std::string> exclude;
  /// Also write the files that were purged. A sync has an option of its own.
  bool bring_back_purged = false;
  /// For all reader processes together, and what they have read ahead. With 0 it is 768 MiB, or
  /// 128 MiB for each core if that is more. It is never more than half of the memory that there is.
  int64_t memory_limit = 0;
  /// A file with more bytes of decoded values is stored in parts. With 0 it is 128 MiB, or a sixth
  /// of the memory limit if that is less.
  int64_t split_bytes = 0;
  /// If set, a Python process opens each source with this engine of xarray, such as "zarr" or
  /// "cfgrib". A search of a folder then takes the sources of that format.
  std::string engine;
  /// Keyword arguments for the engine. A value that is JSON is read as such, and any other as text.
  std::map<std::string, std::string> engine_options;
  /// Writes nothing. It decodes no file, so it counts one that would fail as written.
  bool dry_run = false;
  /// A predicate. A file for which it is not true, after the table's rules, fails.
  std::string require;
};

/// Sets the Python that runs engines, unless `LANCE_ND_PYTHON` names one. By default it is the
/// `python3` beside this program, or else on the `PATH`. Call it while no load is running.
void UsePython(std::string program);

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
  /// Left out since the table has them, from the same path with the same bytes.
  int64_t files_present = 0;
  /// Left out since they were purged, or a rule deletes them.
  std::vector<std::string> withheld;
  /// Excluded, or met in a folder and left for their names. The files in hidden and excluded
  /// folders are not counted.
  int64_t files_passed_over = 0;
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
  /// Go on even if a source is missing or empty, or has lost more than half of its files.
  bool force_removal = false;
  /// Also write the files whose rows were deleted or purged.
  bool bring_back = false;
  /// After a pass that changed rows, merge the fragments that are due.
  bool compact = true;
  /// Decodes no new file, so it counts one that would fail as written.
  bool dry_run = false;
  /// Keep the rows of files that are gone.
  bool keep_missing = false;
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
  /// Left out because they were deleted or purged, or a rule deletes them.
  int64_t withheld = 0;
  /// Younger than `min_age`.
  int64_t waiting = 0;
  int64_t fragments_compacted = 0;
  /// The new paths of files whose rows have followed them.
  std::vector<std::string> moved;
  std::vector<std::string> withheld_files;
  /// Rows that were removed because another row has the same file.
  int64_t merged = 0;
  /// Whether it made a version, if only to note new times or checksums.
  bool has_committed = false;
  /// As `IngestResult::files_passed_over`.
  int64_t passed_over = 0;
  /// Changed files whose rows had a correction that no rule repeats.
  std::vector<std::string> corrections_lost;
};

/// Makes the rows from these files, folders and globs match what is there now: adds new files,
/// replaces changed ones, follows moved ones and removes those that are gone, all in one version.
/// A file is known by its bytes. Other rows stay.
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
  /// Go on after a row that is damaged or has no form as a file.
  bool skip_errors = false;
};

struct ExportResult {
  /// With those of an earlier try that this one has finished.
  int64_t files_written = 0;
  /// Set if errors were to be skipped.
  std::optional<std::vector<SkippedFile>> skipped;
};

/// Writes each row back as a NetCDF file, under its path below the folder that the exported sources
/// have in common. Never writes outside `folder`, and writes nothing if any of the files exists.
/// After a failure, the same call goes on where it stopped.
/// It pins the version while it runs, if it may write to the table.
arrow::Result<ExportResult> Export(const Table& table, std::string_view folder,
                                   const ExportOptions& options = {});

}  // namespace lance_nd
