#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/scanner.h"

namespace lance_nd {

struct QueryOptions {
  /// Variables, which broadcast against each other by dimension name, and global attributes, which
  /// repeat for each point.
  std::vector<std::string> select;
  /// A condition on each point, as `nd_any` takes it; empty for all points.
  std::string where;
  /// As in `RowSelection`.
  std::string filter;
  std::string prune;
  arrow::StopToken stop;
};

/// The matching points of the selected rows as a flat table, in row order and in bounded batches.
arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> Query(const Table& table,
                                                               const QueryOptions& options);

/// Streams points into a new `.parquet` or `.csv` file, and returns how many there were. It never
/// overwrites, and leaves no partial file. In a CSV, text that a spreadsheet would run as a formula
/// gets a leading apostrophe.
arrow::Result<int64_t> SavePoints(arrow::RecordBatchReader& points, std::string_view path);

}  // namespace lance_nd
