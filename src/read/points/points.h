#pragma once

#include <map>
#include <memory>
#include <optional>

#include "read/plan/scan_plan.h"
#include "sql/points.h"

namespace lance_nd::read {

/// The matching points of the selected rows, in bounded batches. Only an order holds them all.
/// With groups, it has gone through all points before it returns.
Result<std::shared_ptr<arrow::RecordBatchReader>> ReadPoints(ScanPlan plan,
                                                             const sql::PointQuery::Texts& texts,
                                                             std::optional<int64_t> limit);

/// What a query without groups knows before it reads values.
struct PointOutline {
  std::shared_ptr<arrow::Schema> schema;
  /// Those that may have points, by the positions of their fragments.
  std::map<size_t, Ranges> rows;
};

/// Refuses what `ReadPoints` would refuse before its first batch.
Result<PointOutline> OutlinePoints(ScanPlan plan, const sql::PointQuery::Texts& texts);

/// Those points of an outlined query that meet `condition` too, which may be empty. It is about
/// selected values, so only its own variables are looked at to skip rows.
Result<std::shared_ptr<arrow::RecordBatchReader>> ReadOutlinedPoints(
    const table::SnapshotPointer& snapshot, const PointOutline& outline,
    sql::PointQuery::Texts texts, const std::string& condition, const arrow::StopToken& stop);

}  // namespace lance_nd::read
