#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/scanner.h"

namespace lance_nd {

struct QueryOptions {
  /// Variables, which broadcast against each other by dimension name; attributes, which repeat for
  /// each point; and expressions of those, with an optional `AS name`. Each gives one column.
  std::vector<std::string> select;
  /// A condition on each point, as `nd_any` takes it; empty for all points.
  std::string where;
  /// As in `RowSelection`.
  std::string filter;
  std::string prune;
  arrow::StopToken stop;
  /// Sorts the lines, which takes memory for all up to the `limit`. A key need not be selected, and
  /// may end in `DESC`. Empty for row order.
  std::vector<std::string> order_by;
  /// As in `RowSelection`.
  std::optional<arrow::compute::Expression> filter_expression;
  std::optional<arrow::compute::Expression> prune_expression;
  /// Expressions, or the names or numbers of selected columns. With these, or with an aggregate
  /// such as `avg(TEMP)` in `select`, the result has a line for each group, in the order of these.
  std::vector<std::string> group_by;
  /// At most so many lines.
  std::optional<int64_t> limit;
};

/// The matching points of the selected rows as a flat table, in bounded batches. A field has the
/// metadata `units`, `long_name` and `standard_name` where the rows give them, and the schema has
/// `lance_nd:table` and `lance_nd:version`.
arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> Query(const Table& table,
                                                               const QueryOptions& options);

/// Streams points into a new `.parquet` or `.csv` file, and returns how many there were. It never
/// overwrites, and leaves no partial file. In a CSV, text that a spreadsheet would run as a formula
/// gets a leading apostrophe.
arrow::Result<int64_t> SavePoints(arrow::RecordBatchReader& points, std::string_view path);

}  // namespace lance_nd
