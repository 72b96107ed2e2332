#pragma once

#include "read/plan/fragment_columns.h"
#include "read/plan/row_batches.h"
#include "sql/points.h"

namespace lance_nd::read {

/// The work of one thread: rows of a fragment, in steps that are read one after another.
struct PointBatch : RowBatch {
  std::shared_ptr<FragmentColumns> columns;
  std::vector<Ranges> steps;
  sql::Share share_of_points;
};

Result<std::vector<PointBatch>> CutIntoPointBatches(const std::shared_ptr<FragmentColumns>& columns,
                                                    RangeSpan rows, const sql::PointQuery& query);

/// `batch.columns` must outlive the result. `schema` is as for `PointQuery::Points`.
Result<std::unique_ptr<sql::PointSource>> PointsOf(const PointBatch& batch,
                                                   const sql::PointQuery& query,
                                                   std::shared_ptr<arrow::Schema> schema,
                                                   const arrow::StopToken& stop);

}  // namespace lance_nd::read
