#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/control.h"
#include "lance_nd/table.h"

/// Looking back: what each version did, names for versions, holding one, and going back to one.
namespace lance_nd {

namespace table {
class Lease;
}

struct VersionInfo {
  uint64_t version = 0;
  TimePoint timestamp;
  /// "create", "overwrite", "append", "sync", "delete", "compact", "restore", "purge", "repair" or
  /// "alter". Other Lance writers add "update", "index", "configure", "reserve" and "unknown".
  /// Of a version that is "damaged", nothing else is known.
  std::string operation;
  int64_t rows = 0;
  /// A replaced row counts as both. For a restore, and for other writers, only the net change.
  int64_t rows_added = 0;
  int64_t rows_removed = 0;
  /// The source of a restore; else 0.
  uint64_t restored_version = 0;
  std::vector<std::string> tags;
  /// Empty if none was given.
  std::string message;
  std::string author;
};

/// All versions that the table has now, oldest first.
arrow::Result<std::vector<VersionInfo>> Versions(const Table& table);

struct RestoreOptions {
  Control control;
  bool dry_run = false;
  CommitNote note;
};

struct RestoreResult {
  uint64_t version = 0;
  uint64_t restored_version = 0;
  int64_t rows = 0;
};

/// Commits the content of an earlier version as a new one. It also gets past a latest version whose
/// manifest is damaged.
arrow::Result<RestoreResult> Restore(Table& table, const VersionRef& version,
                                     const RestoreOptions& options = {});

/// The table's tags, which it shares with Lance. No cleanup removes a tagged version.
arrow::Result<std::map<std::string, uint64_t>> Tags(const Table& table);

struct TagInfo {
  uint64_t version = 0;
  /// Empty if none was given.
  std::string message;
  std::string author;
};

/// As `Tags`, with each tag's message and author.
arrow::Result<std::map<std::string, TagInfo>> TagDetails(const Table& table);

struct TagOptions {
  /// Fails where the real call would, and changes nothing.
  bool dry_run = false;
  /// Stored with a new tag.
  CommitNote note;
};

/// Names the handle's version. A tag never changes: if the name is on another version, or has
/// another message, this fails.
arrow::Status CreateTag(const Table& table, std::string_view name, const Control& control = {},
                        const TagOptions& options = {});
arrow::Status DeleteTag(const Table& table, std::string_view name, const TagOptions& options = {});

struct PinOptions {
  /// How long the pin outlasts a holder that dies. A living one keeps renewing it.
  std::chrono::seconds ttl{60};
  arrow::StopToken stop;
};

/// Holds one version against the cleanups and purges of this library, in any process, until the
/// last copy of the pin is destroyed. Lance's own cleanup respects only tags.
class Pin {
 public:
  /// Pins the handle's version, or fails with `VersionNotFound` if it is gone. If a cleanup that
  /// may remove it is under way, this waits for the outcome.
  static arrow::Result<Pin> Take(const Table& table, const PinOptions& options = {});

  /// Moves the handle to the latest version and pins that, however busy writers and cleanups are.
  static arrow::Result<Pin> TakeLatest(Table& table, const PinOptions& options = {});

  /// OK while the version is held. Whoever cannot write to the table gets a pin that holds nothing
  /// and says why, and can read all the same. A holder that stalls for about `ttl` loses its hold.
  arrow::Status status() const;

 private:
  explicit Pin(arrow::Result<std::shared_ptr<table::Lease>> lease) : lease_(std::move(lease)) {}

  arrow::Result<std::shared_ptr<table::Lease>> lease_;
};

struct DiffOptions {
  /// What tells which rows are the same one: an attribute, a variable or an expression. Rows that
  /// have no value for it, or share one, are told apart by their content.
  std::string key = "source_file";
  Control control;
};

/// A value of the key; a null scalar for a row that has none.
using RowKey = std::shared_ptr<arrow::Scalar>;

struct ChangedRow {
  RowKey key;
  /// Those that were added or removed, or differ in values, dimensions or attributes.
  std::vector<std::string> variables;
  /// The same for global attributes.
  std::vector<std::string> attributes;
};

struct DiffResult {
  /// In row order.
  std::vector<RowKey> added;
  std::vector<RowKey> removed;
  std::vector<ChangedRow> changed;
  /// The same content from another path, by its new key.
  std::vector<RowKey> moved;
};

/// Compares two versions of a table by content: where rows lie, how wide their types are, and the
/// times of their files make no difference. Rows that the two have in the same data file are not
/// read.
arrow::Result<DiffResult> Diff(const Table& from, const Table& to, const DiffOptions& options = {});

}  // namespace lance_nd
