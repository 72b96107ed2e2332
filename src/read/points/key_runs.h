#pragma once

#include <optional>
#include <span>
#include <vector>

#include <arrow/compute/api_aggregate.h>
#include <arrow/table.h>

#include "base/errors.h"

namespace lance_nd::read {

/// Aggregates each run of points that have equal keys, which are the first `num_keys` columns. The
/// time and place of a profile repeat at all its points, and so need not be looked up for each.
///
/// Gives the keys and then the aggregates, with a line for each run. Empty if runs are short.
Result<std::optional<arrow::ChunkedArrayVector>> AggregateKeyRuns(
    const arrow::Table& points, int num_keys,
    std::span<const arrow::compute::Aggregate> aggregates);

}  // namespace lance_nd::read
