#pragma once

#include <algorithm>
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

/// How many of the first `batches`, each with a `share` of a full one, to work on at once.
template <typename Batches>
size_t CountToStart(const store::Store& store, const Batches& batches) {
  const size_t most = std::min<size_t>(ThreadsFor(store.is_remote()), batches.size());
  size_t count = 0;
  for (double held = 0; count < most && held < BatchesAtOnce(store); ++count) {
    held += std::min(batches[count].share, 1.0);
  }
  return count;
}

}  // namespace lance_nd::read
