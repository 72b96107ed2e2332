#pragma once

#include <memory>

#include "read/plan/scan_plan.h"
#include "sql/points.h"

namespace lance_nd::read {

/// The matching points of the selected rows, in bounded batches. Only an order holds them all.
Result<std::shared_ptr<arrow::RecordBatchReader>> ReadPoints(ScanPlan plan,
                                                             const sql::PointQuery::Texts& texts);

}  // namespace lance_nd::read
