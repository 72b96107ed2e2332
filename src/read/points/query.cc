#include "lance_nd/query.h"

#include "base/exceptions.h"
#include "read/points/points.h"
#include "read/table.h"

namespace lance_nd {

Result<std::shared_ptr<arrow::RecordBatchReader>> Query(const Table& table,
                                                        const QueryOptions& options) try {
  if (options.limit.value_or(0) < 0) return InvalidArgument("the limit must not be negative");
  ARROW_ASSIGN_OR_RAISE(auto plan, read::ScanPlan::Make(read::SnapshotOf(table), options));
  return read::ReadPoints(std::move(plan),
                          {options.select, options.where, options.order_by, options.group_by},
                          options.limit);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
