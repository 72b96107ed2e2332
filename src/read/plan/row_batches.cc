#include "read/plan/row_batches.h"

#include <algorithm>

namespace lance_nd::read {

int BatchesAtOnce(const store::Store& store) {
  constexpr int kRemoteBatches = 8;
  return std::max(CoreCount(), store.is_remote() ? kRemoteBatches : 1);
}

std::vector<RowBatch> CutIntoBatches(const table::RowWeights& weights, RangeSpan rows,
                                     int64_t max_rows, int64_t max_bytes) {
  std::vector<RowBatch> batches;
  for (auto& [batch, bytes] : weights.WeighedBatches(rows, max_rows, max_bytes)) {
    const double share =
        std::max(bytes / static_cast<double>(max_bytes),
                 static_cast<double>(Count(batch)) / static_cast<double>(max_rows));
    batches.push_back({std::move(batch), share});
  }
  return batches;
}

}  // namespace lance_nd::read
