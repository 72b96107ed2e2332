#pragma once

#include <span>
#include <vector>

#include <arrow/compute/api_aggregate.h>
#include <arrow/table.h>

#include "sql/point_source.h"

namespace lance_nd::read {

/// Aggregates each run of points that have equal keys, which are the first `num_keys` columns. The
/// time and place of a profile repeat at all its points, and so need not be looked up for each.
///
/// Takes the points whose runs are long out of `all`, so those that stay have keys for each point.
/// Gives the keys and then the aggregates, with a line for each run; no columns if it takes none.
Result<arrow::ChunkedArrayVector> AggregateKeyRuns(
    std::vector<sql::PointColumns>& all, int num_keys,
    std::span<const arrow::compute::Aggregate> aggregates);

}  // namespace lance_nd::read
