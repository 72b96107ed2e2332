#include "lance_nd/table.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include <arrow/scalar.h>
#include <arrow/type.h>

#include "base/exceptions.h"
#include "base/text.h"
#include "model/columns.h"
#include "read/table.h"
#include "table/versions/history.h"
#include "table/versions/tags.h"

namespace lance_nd {
namespace {

Result<uint64_t> VersionAt(const table::History& history, TimePoint time, const std::string& uri) {
  for (const uint64_t version : history.versions() | std::views::reverse) {
    const auto summary = history.ReadSummary(version);
    if (store::IsNotFound(summary.status())) continue;
    ARROW_RETURN_NOT_OK(summary);
    if (std::chrono::floor<std::chrono::microseconds>(summary->timestamp) > time) continue;
    // Where the next version is gone, one of those removed may have been the latest at that time.
    if (version != history.latest() && !history.Has(version + 1) && summary->timestamp < time) {
      return Error(
          ErrorKind::kVersionNotFound,
          "the versions of {} around {} were removed by a cleanup; the last one left before "
          "then is {}, and the oldest version left is {}",
          uri, FormatTime(time), version, history.versions().front());
    }
    return version;
  }
  return Error(ErrorKind::kVersionNotFound,
               "{} has no version from {} or before{}; the oldest version left is {}", uri,
               FormatTime(time), history.Has(1) ? "" : " (a cleanup has removed some)",
               history.versions().front());
}

std::optional<TimePoint> ParseTime(std::string_view text) {
  for (const char* zone : {"", "UTC"}) {
    const auto time = arrow::Scalar::Parse(arrow::timestamp(arrow::TimeUnit::NANO, zone), text);
    if (!time.ok()) continue;
    return TimePoint(std::chrono::nanoseconds(static_cast<arrow::TimestampScalar&>(**time).value));
  }
  return std::nullopt;
}

Result<uint64_t> Resolve(store::Store& store, const VersionRef& at) {
  if (const auto* number = std::get_if<uint64_t>(&at)) return *number;
  const auto* text = std::get_if<std::string>(&at);
  if (text != nullptr) {
    ARROW_ASSIGN_OR_RAISE(const auto tagged, table::ReadTag(store, *text));
    if (tagged) return *tagged;
    if (const auto number = ParseNumber<uint64_t>(*text)) return *number;
  }
  ARROW_ASSIGN_OR_RAISE(const auto history, table::History::List(store));
  if (history.empty()) return history.NotFound(0);
  const auto time = text != nullptr ? ParseTime(*text) : std::get<TimePoint>(at);
  if (time) return VersionAt(history, *time, store.uri());
  return Error(ErrorKind::kVersionNotFound,
               "{} has no tag '{}'; give a version number, a tag, or a time like 2026-03-01T12:00",
               store.uri(), *text);
}

Result<Table> OpenVersion(const table::Environment& environment, std::optional<uint64_t> version) {
  ARROW_ASSIGN_OR_RAISE(auto snapshot,
                        table::Snapshot::Open(environment, version, table::SchemaUse::kDefer));
  ARROW_RETURN_NOT_OK(read::CheckLayout(*snapshot));
  return read::HandleOn(std::move(snapshot), version.has_value());
}

}  // namespace

Result<Table> read::OpenTable(const table::Environment& environment) {
  return OpenVersion(environment, std::nullopt);
}

Result<Table> read::OpenTable(const table::Environment& environment, const VersionRef& at) {
  ARROW_ASSIGN_OR_RAISE(const uint64_t version, Resolve(*environment.store, at));
  return OpenVersion(environment, version);
}

Result<table::SnapshotPointer> read::SnapshotToChange(const Table& table) {
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(SnapshotOf(table)->store()));
  if (!table.is_checked_out()) return read::SnapshotOf(table);
  return InvalidArgument(
      "this handle is fixed to version {} of {}; restore that version, or open "
      "the latest, to make changes",
      table.version(), table.uri());
}

Status read::CheckLayout(const table::Snapshot& snapshot) {
  return snapshot.manifest().schema.Require(
      [uri = snapshot.store().uri()](const file::Schema& schema) {
        return model::CheckLayout(schema, uri);
      });
}

Result<std::vector<const file::Field*>> read::ColumnsOfVariables(
    const table::Snapshot& snapshot, std::span<const std::string> names) {
  std::unordered_map<std::string_view, bool> is_found;
  for (const std::string& name : names) is_found[name] = false;
  std::vector<const file::Field*> columns;
  for (const file::Field& column : snapshot.schema().fields) {
    if (!model::IsVariable(column)) continue;
    for (const std::string* name : {&model::LogicalName(column), &column.name}) {
      const auto wanted = is_found.find(*name);
      if (wanted == is_found.end()) continue;
      wanted->second = true;
      if (columns.empty() || columns.back() != &column) columns.push_back(&column);
    }
  }
  for (const std::string& name : names) {
    if (is_found[name]) continue;
    return InvalidArgument("{} has no variable '{}'; `info` lists those that it has",
                           snapshot.store().uri(), name);
  }
  return columns;
}

Result<Table> Table::Open(std::string_view uri, const StorageOptions& storage) try {
  ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(uri, storage));
  return read::OpenTable({std::move(store)});
} catch (...) {
  return CaughtError();
}

Result<Table> Table::Open(std::string_view uri, const VersionRef& at,
                          const StorageOptions& storage) try {
  ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(uri, storage));
  return read::OpenTable({std::move(store)}, at);
} catch (...) {
  return CaughtError();
}

const std::string& Table::uri() const { return snapshot_->store().uri(); }

uint64_t Table::version() const { return snapshot_->version(); }

TimePoint Table::timestamp() const { return snapshot_->manifest().timestamp; }

int64_t Table::num_fragments() const { return std::ssize(snapshot_->manifest().fragments); }

int64_t Table::num_rows() const { return snapshot_->manifest().CountRows(); }

bool Table::has_stats() const {
  return model::HasStats(snapshot_->manifest().schema.WithMetadata());
}

bool Table::is_raw() const {
  return model::IsRawTable(snapshot_->manifest().schema.WithMetadata());
}

std::vector<std::string> Table::variables() const {
  std::vector<std::string> names;
  // A schema that is broken in spite of its checksum fails each call that can tell an error.
  if (!snapshot_->manifest().schema.Load().ok()) return names;
  std::unordered_set<std::string_view> seen;
  for (const file::Field& column : snapshot_->schema().fields) {
    const std::string& name = model::LogicalName(column);
    if (model::IsVariable(column) && seen.insert(name).second) names.push_back(name);
  }
  return names;
}

Result<std::shared_ptr<arrow::Schema>> Table::schema() const try {
  return snapshot_->ArrowSchema();
} catch (...) {
  return CaughtError();
}

Status Table::Refresh() try {
  return read::OpenTable(snapshot_->environment()).Value(this);
} catch (...) {
  return CaughtError();
}

Result<Table> Checkout(const Table& table, const VersionRef& version) try {
  return read::OpenTable(read::SnapshotOf(table)->environment(), version);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
