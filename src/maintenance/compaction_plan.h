#pragma once

#include <span>
#include <vector>

#include "base/errors.h"
#include "base/range.h"
#include "lance_nd/maintenance.h"

/// Which fragments a compaction rewrites, and where it cuts their rows. No I/O.
namespace lance_nd::maintenance {

Status Validate(const CompactOptions& options);

struct FragmentSize {
  /// On disk, deleted rows included.
  int64_t bytes = 0;
  int64_t physical_rows = 0;
  int64_t deleted_rows = 0;
};

/// The runs of neighbours to rewrite, as ranges of positions.
std::vector<Range> PlanRuns(std::span<const FragmentSize> fragments, const CompactOptions& options);

/// Cuts rows into fragments of about equal weight, each near the target. Returns their row counts.
std::vector<int64_t> PlanCuts(std::span<const double> row_weights, const CompactOptions& options);

}  // namespace lance_nd::maintenance
