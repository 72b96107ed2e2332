#include "lance_nd/versions.h"

#include <algorithm>

#include "base/exceptions.h"
#include "read/table.h"
#include "table/snapshot.h"
#include "table/versions/history.h"
#include "table/versions/tags.h"

namespace lance_nd {

Result<std::vector<VersionInfo>> Versions(const Table& table) try {
  store::Store& store = read::SnapshotOf(table)->store();
  ARROW_ASSIGN_OR_RAISE(const auto history, table::History::List(store));
  if (history.empty()) return history.NotFound(0);
  std::vector<Result<table::Summary>> summaries(history.versions().size());
  ARROW_RETURN_NOT_OK(table::OverlapCalls(store, summaries.size(), [&](size_t index) {
    summaries[index] = history.ReadSummary(history.versions()[index]);
    return Status::OK();
  }));
  std::vector<VersionInfo> versions;
  versions.reserve(summaries.size());
  for (size_t index = 0; index < summaries.size(); ++index) {
    const uint64_t version = history.versions()[index];
    const Result<table::Summary>& summary = summaries[index];
    if (store::IsNotFound(summary.status())) continue;  // A cleanup is running.
    if (KindOf(summary.status()) == ErrorKind::kCorrupt) {
      versions.push_back({.version = version, .operation = "damaged"});
      continue;
    }
    ARROW_RETURN_NOT_OK(summary);
    int64_t rows_before = version == 1 ? 0 : summary->rows;
    if (history.Has(version - 1) && summaries[index - 1].ok()) {
      rows_before = summaries[index - 1]->rows;
    }
    const table::Change change =
        summary->change.value_or(table::Change::Net(summary->rows - rows_before));
    versions.push_back({version,
                        summary->timestamp,
                        std::string(OperationName(summary->operation)),
                        summary->rows,
                        change.rows_added,
                        change.rows_removed,
                        change.restored_version,
                        {},
                        summary->note.message,
                        summary->note.author});
  }
  const auto tags = table::ReadTags(store);
  if (store::CannotList(tags.status())) return versions;
  ARROW_RETURN_NOT_OK(tags);
  for (const auto& [name, version] : *tags) {
    const auto found = std::ranges::lower_bound(versions, version, {}, &VersionInfo::version);
    if (found != versions.end() && found->version == version) found->tags.push_back(name);
  }
  return versions;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
