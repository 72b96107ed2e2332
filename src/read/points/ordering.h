#pragma once

#include <memory>
#include <vector>

#include <arrow/compute/ordering.h>
#include <arrow/record_batch.h>

#include "base/errors.h"

namespace lance_nd::read {

/// The first `limit` lines in that order, with only their first `columns`. Equal lines keep their
/// order, and missing keys come last. It holds not many more lines than it gives.
Result<std::shared_ptr<arrow::RecordBatchReader>> SortedLines(
    arrow::RecordBatchReader& lines, const std::vector<arrow::compute::SortKey>& order, int columns,
    int64_t limit);

/// It reads no further than it must.
std::shared_ptr<arrow::RecordBatchReader> FirstLines(
    std::shared_ptr<arrow::RecordBatchReader> lines, int64_t limit);

}  // namespace lance_nd::read
