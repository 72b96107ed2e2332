#include <algorithm>

#include "base/tasks.h"
#include "lance_nd/maintenance.h"
#include "table/history.h"
#include "table/holds.h"

namespace lance_nd {

Result<std::vector<VersionInfo>> Versions(const Table& table) {
  store::Store& store = table.snapshot()->store();
  ARROW_ASSIGN_OR_RAISE(const auto history, table::History::List(store));
  if (history.empty()) return history.NotFound(0);
  std::vector<VersionInfo> versions(history.versions().size());
  ARROW_RETURN_NOT_OK(ParallelFor(versions.size(), [&](size_t index) -> Status {
    const uint64_t version = history.versions()[index];
    const auto summary = history.ReadSummary(version);
    if (store::IsNotFound(summary.status())) return Status::OK();  // A cleanup is running.
    ARROW_RETURN_NOT_OK(summary);
    versions[index] = {version, summary->timestamp, std::string(OperationName(summary->operation)),
                       summary->rows};
    return Status::OK();
  }));
  std::erase_if(versions, [](const VersionInfo& info) { return info.operation.empty(); });
  ARROW_ASSIGN_OR_RAISE(const auto tags, table::ReadTags(store));
  for (const auto& [name, version] : tags) {
    const auto found = std::ranges::lower_bound(versions, version, {}, &VersionInfo::version);
    if (found != versions.end() && found->version == version) found->tags.push_back(name);
  }
  return versions;
}

}  // namespace lance_nd
