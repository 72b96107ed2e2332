#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/predicate.h"

namespace lance_nd::sql {

/// The points of each row's grid at which a condition holds, as a flat table. The grid spans the
/// selected variables and those in the condition. A row gives no points if it lacks a variable in
/// the condition, or has none of the variables at all. Immutable, and safe to share between
/// threads.
class PointQuery {
 public:
  /// No batch of points is longer.
  static constexpr int64_t kMaxBatchRows = 65'536;

  /// `select` names variables, or global attributes to repeat for each point. `where` is what
  /// `nd_any` takes; if it is empty, every point matches.
  static Result<std::shared_ptr<const PointQuery>> Make(const std::vector<std::string>& select,
                                                        std::string_view where,
                                                        const arrow::Schema& schema);
  virtual ~PointQuery() = default;

  /// The fields that `Points` needs, each once.
  virtual const std::vector<ColumnPath>& columns() const = 0;

  /// A column for each selected name, null where the row lacks it. A name with siblings has one
  /// more for each, called `<name>@<suffix>`.
  virtual const std::shared_ptr<arrow::Schema>& output_schema() const = 0;

  /// True for every row that could have a matching point; null if stats cannot help.
  virtual std::shared_ptr<const Predicate> StatsTest() const = 0;

  /// Streams the points of some rows, in row order. `columns` is as for `Predicate::Evaluate`. The
  /// reader keeps the arrays and the query alive, and gives no empty batches.
  virtual Result<std::shared_ptr<arrow::RecordBatchReader>> Points(
      const arrow::ArrayVector& columns, int64_t num_rows) const = 0;
};

}  // namespace lance_nd::sql
