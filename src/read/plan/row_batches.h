#pragma once

#include <vector>

#include "base/tasks.h"
#include "table/row_weights.h"

/// How much a streaming read holds at one time.
namespace lance_nd::read {

/// Each open fragment holds a file descriptor and its metadata.
inline constexpr int kMostOpenFragments = 128;

/// How many full batches a read holds at once: one a core, and more to hide round trips.
int BatchesAtOnce(const store::Store& store);

struct RowBatch {
  Ranges rows;
  /// How near it comes to the limits, from 0 to about 1.
  double share = 0;
};

std::vector<RowBatch> CutIntoBatches(const table::RowWeights& weights, RangeSpan rows,
                                     int64_t max_rows, int64_t max_bytes);

}  // namespace lance_nd::read
