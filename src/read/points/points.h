#pragma once

#include <memory>
#include <optional>

#include "read/plan/scan_plan.h"
#include "sql/points.h"

namespace lance_nd::read {

/// The matching points of the selected rows, in bounded batches. Only an order holds them all.
/// With groups, it has gone through all points before it returns. A `schema` sets the types of
/// the columns, which else follow from the rows.
Result<std::shared_ptr<arrow::RecordBatchReader>> ReadPoints(
    ScanPlan plan, const sql::PointQuery::Texts& texts, std::optional<int64_t> limit,
    std::shared_ptr<arrow::Schema> schema = nullptr);

}  // namespace lance_nd::read
