#pragma once

#include <memory>
#include <vector>

#include <arrow/ipc/type_fwd.h>
#include <arrow/type_fwd.h>

#include "archive/sources/transfers.h"

namespace lance_nd::archive {

/// Points in a temporary file. A NetCDF header needs their number and the length of their texts, so
/// all must have come before the first is written.
class PointSpool {
 public:
  using Watch = std::function<Status(const arrow::RecordBatch&)>;

  /// Shows each batch to `watch`.
  static Result<PointSpool> Fill(arrow::RecordBatchReader& points, const Watch& watch);

  int64_t size() const { return starts_.back(); }
  /// The pieces of a column that make up these points. It is fastest column by column.
  Result<arrow::ArrayVector> Read(int column, Range points);

 private:
  std::string path() const { return folder_->path() / "points.arrow"; }

  std::unique_ptr<TemporaryFolder> folder_;
  /// Of each batch, and then the end.
  std::vector<int64_t> starts_ = {0};
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  int column_ = -1;
};

}  // namespace lance_nd::archive
