#pragma once

#include <span>

#include "lance_nd/table.h"
#include "table/snapshot.h"

namespace lance_nd {

/// What the library sees of a handle, and its users do not.
struct TableAccess {
  static const table::SnapshotPointer& SnapshotOf(const Table& table) { return table.snapshot_; }
  static Table HandleOn(table::SnapshotPointer snapshot, bool is_checked_out) {
    return {std::move(snapshot), is_checked_out};
  }
};

namespace read {

/// For callers that bring their own store, clock or retry delay.
Result<Table> OpenTable(const table::Environment& environment);
Result<Table> OpenTable(const table::Environment& environment, const VersionRef& at);

/// Opening leaves the schema for this call, so that nothing works on a version whose schema is
/// broken. It throws a `StatusError` then.
inline const table::SnapshotPointer& SnapshotOf(const Table& table) {
  const table::SnapshotPointer& snapshot = TableAccess::SnapshotOf(table);
  snapshot->manifest().schema.get();
  return snapshot;
}

inline Table HandleOn(table::SnapshotPointer snapshot, bool is_checked_out = false) {
  return TableAccess::HandleOn(std::move(snapshot), is_checked_out);
}

/// The handle's version, unless the handle is read-only.
Result<table::SnapshotPointer> SnapshotToChange(const Table& table);

/// `InvalidTable` unless the version is in our layout. Fields that are not parsed yet are checked
/// when they are.
Status CheckLayout(const table::Snapshot& snapshot);

/// The columns that hold these variables, siblings included, in schema order. A column's own name
/// works too. An unknown name is `InvalidArgument`.
Result<std::vector<const file::Field*>> ColumnsOfVariables(const table::Snapshot& snapshot,
                                                           std::span<const std::string> names);

}  // namespace read
}  // namespace lance_nd
