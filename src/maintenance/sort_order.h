#pragma once

#include <span>
#include <string>
#include <vector>

#include <arrow/util/cancel.h>

#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// Where each of the live rows of these fragments belongs when sorted by the keys of
/// `CompactOptions::sort_by`. Equal rows keep their order, so sorted rows stay where they are.
Result<std::vector<int64_t>> SortedPositions(const table::Snapshot& snapshot,
                                             std::span<const table::Fragment> fragments,
                                             const std::vector<std::string>& keys,
                                             const arrow::StopToken& stop);

/// The distance along a Hilbert curve of a point whose coordinates have `bits` bits each.
uint64_t HilbertIndex(std::span<uint32_t> point, int bits);

}  // namespace lance_nd::maintenance
