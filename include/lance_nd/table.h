#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "lance_nd/storage_options.h"
#include "lance_nd/time_point.h"

namespace lance_nd {

namespace table {
class Snapshot;
}

/// A version by its number, by text, or as the one that was the latest at a time. Text is a tag if
/// the table has one of that name; else a number, or a time such as "2026-03-01" or
/// "2026-03-01T12:00:00+01:00" (UTC unless it says otherwise).
struct VersionRef : std::variant<uint64_t, std::string, TimePoint> {
  using variant::variant;
  /// A variant alone would refuse a plain `3`.
  VersionRef(std::signed_integral auto version) : variant(static_cast<uint64_t>(version)) {}
};

/// A handle on one version of a table. Copies are cheap and independent. Any number of threads may
/// read through a handle; a change advances the handle that it is given, and needs it to itself.
///
/// A change applies to the table's latest version, even if others have committed since the handle
/// was opened. It fails with `CommitConflict` if one of them overwrote or restored the table.
class Table {
 public:
  /// Opens the latest version at a local path, or an `s3://`, `gs://` or `az://` URI. A table
  /// at an `https://` URI is read-only.
  static arrow::Result<Table> Open(std::string_view uri, const StorageOptions& storage = {});

  /// Opens one version, like `Checkout`.
  static arrow::Result<Table> Open(std::string_view uri, const VersionRef& at,
                                   const StorageOptions& storage = {});

  const std::string& uri() const;
  uint64_t version() const;
  TimePoint timestamp() const;
  int64_t num_fragments() const;
  int64_t num_rows() const;

  /// Whether each row has the minimum and maximum of its variables.
  bool has_stats() const;

  /// Whether NetCDF values are stored as they lie in their files, not CF-decoded.
  bool is_raw() const;

  /// Whether this handle was opened at a version. It then refuses all changes but `Restore`.
  bool is_checked_out() const { return is_checked_out_; }

  /// A handle on the same version that accepts changes, like one opened while that was the latest.
  Table Changeable() const { return {snapshot_, false}; }

  /// In column order.
  std::vector<std::string> variables() const;

  /// The stored columns, as predicates see them.
  arrow::Result<std::shared_ptr<arrow::Schema>> schema() const;

  /// Moves the handle to the latest version.
  arrow::Status Refresh();

 private:
  friend struct TableAccess;
  Table(std::shared_ptr<const table::Snapshot> snapshot, bool is_checked_out)
      : snapshot_(std::move(snapshot)), is_checked_out_(is_checked_out) {}

  std::shared_ptr<const table::Snapshot> snapshot_;
  bool is_checked_out_;
};

/// A read-only handle on another version. If a cleanup has removed it, the `VersionNotFound` says
/// so and names the oldest version left.
arrow::Result<Table> Checkout(const Table& table, const VersionRef& version);

}  // namespace lance_nd
