#pragma once

#include <string>
#include <vector>

#include "lance_nd/netcdf.h"
#include "task/task.h"

namespace lance_nd::archive {

struct ExportPlan {
  /// The rows that the filter selects, for each fragment.
  std::vector<Ranges> rows;
  /// For each of those rows, a path of its own that cannot lead out of the export folder.
  std::vector<std::string> names;
};

Result<ExportPlan> PlanExport(const table::SnapshotPointer& snapshot, const ExportOptions& options);

extern const task::Kind kSelectTask;

}  // namespace lance_nd::archive
