#pragma once

#include <vector>

#include "lance_nd/maintenance.h"
#include "table/new_files.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// Rows of a fragment of the version that is being compacted.
struct Origin {
  size_t fragment;
  Ranges rows;
};

struct DraftFragment {
  table::Fragment fragment;
  /// Where its physical rows came from, in order.
  std::vector<Origin> origins;
  bool is_new = false;
};

/// Writes the fragments that a compaction of `snapshot` leaves, and returns all fragments in order.
///
/// Sizes are only known once they are written: a thousand one-row files shrink fifty-fold when they
/// share their metadata. So it plans again on its own result until nothing is left to do.
Result<std::vector<DraftFragment>> DraftCompaction(const table::Snapshot& snapshot,
                                                   table::NewFiles& files,
                                                   const CompactOptions& options);

}  // namespace lance_nd::maintenance
