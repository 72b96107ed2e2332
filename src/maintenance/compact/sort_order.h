#pragma once

#include <span>
#include <vector>

#include <arrow/util/cancel.h>

#include "lance_nd/maintenance.h"
#include "table/snapshot.h"
#include "write/settings.h"

namespace lance_nd::maintenance {

inline write::SortOrder OrderIn(const CompactOptions& options) {
  return options.order_by.empty() ? write::SortOrder{options.sort_by}
                                  : write::SortOrder{options.order_by, true};
}

/// The order that the table remembers, without the keys whose names it no longer has.
Result<write::SortOrder> UsableOrder(const table::Snapshot& snapshot);

/// Where each of the live rows of these fragments belongs when sorted. Equal rows keep their order,
/// so sorted rows stay where they are.
Result<std::vector<int64_t>> SortedPositions(const table::Snapshot& snapshot,
                                             std::span<const table::Fragment> fragments,
                                             const write::SortOrder& order,
                                             const arrow::StopToken& stop);

/// The distance along a Hilbert curve of a point whose coordinates have `bits` bits each.
uint64_t HilbertIndex(std::span<uint32_t> point, int bits);

}  // namespace lance_nd::maintenance
