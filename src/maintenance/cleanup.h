#pragma once

#include <map>
#include <string>
#include <vector>

#include "lance_nd/maintenance.h"
#include "table/history.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

struct CleanupPlan {
  table::History history;
  /// Ascending.
  std::vector<uint64_t> old_versions;
  std::vector<uint64_t> held_versions;
  int64_t manifest_bytes = 0;
  /// What only the old versions need, and what crashed writers left long ago, with their sizes.
  std::map<std::string, int64_t> files;

  int64_t bytes() const;
};

Result<CleanupPlan> PlanCleanup(const table::Environment& environment,
                                const CleanupOptions& options);

}  // namespace lance_nd::maintenance
