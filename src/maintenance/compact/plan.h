#pragma once

#include <span>
#include <vector>

#include "lance_nd/maintenance.h"
#include "table/snapshot.h"

/// Which fragments a compaction rewrites, and where it cuts their rows.
namespace lance_nd::maintenance {

Status Validate(const CompactOptions& options);

struct FragmentSize {
  /// On disk, deleted rows included.
  int64_t bytes = 0;
  int64_t physical_rows = 0;
  int64_t deleted_rows = 0;
  /// The positions of its columns in the schema, ascending. Only clustering needs them.
  std::vector<size_t> columns;
  /// Whether sorting moves rows into it, out of it or within it.
  bool is_out_of_order = false;
  /// Of columns that were replaced or dropped since.
  int64_t unused_bytes = 0;
};

double DeletedShare(const FragmentSize& fragment);
bool IsSmall(const FragmentSize& fragment, const CompactOptions& options);
bool IsLarge(const FragmentSize& fragment, const CompactOptions& options);

/// Even if it comes out as one fragment of the same rows.
bool MustBeWrittenAnew(const FragmentSize& fragment, const CompactOptions& options);

/// From the manifest alone, unless another writer left the sizes out, or a column may be unused.
Result<std::vector<FragmentSize>> SizesOf(const table::Snapshot& snapshot,
                                          std::span<const table::Fragment> fragments,
                                          bool with_columns);

/// The positions of fragments that are rewritten together, ascending.
using Group = std::vector<size_t>;

/// Each run of consecutive positions.
std::vector<Group> GroupNeighbours(const Group& candidates);

std::vector<Group> PlanGroups(std::span<const FragmentSize> fragments,
                              const CompactOptions& options);

/// Cuts rows into fragments of about equal weight, each near the target. Returns their row counts.
std::vector<int64_t> PlanCuts(std::span<const double> row_weights, const CompactOptions& options);

}  // namespace lance_nd::maintenance
