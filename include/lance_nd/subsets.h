#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/query.h"
#include "lance_nd/storage_options.h"

/// Parts of a table for other programs and other people.
namespace lance_nd {

/// The points of a query as a flat table that another engine can read again and again. It stays at
/// the table's version, is cheap to copy, and is safe to share between threads.
class PointSet {
 public:
  /// Finds the types of the columns. The query must not sort or aggregate.
  static arrow::Result<PointSet> Open(const Table& table, const QueryOptions& options);

  const std::shared_ptr<arrow::Schema>& schema() const;

  /// What Arrow would give for these columns and this filter if it held all the points. But rows
  /// that the filter rules out are skipped, and so are the values of other variables.
  arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> Read(
      const std::vector<std::string>& columns,
      const arrow::compute::Expression& filter = arrow::compute::literal(true),
      const arrow::StopToken& stop = {}) const;

 private:
  struct Outline;

  PointSet(Table table, QueryOptions options)
      : table_(std::move(table)), options_(std::move(options)) {}

  Table table_;
  QueryOptions options_;
  std::shared_ptr<const Outline> outline_;
};

struct SaveOptions {
  arrow::StopToken stop;
  /// What was asked for, in words for the `history` of a NetCDF file.
  std::string request;
  /// For a NetCDF file in a bucket.
  StorageOptions storage;
};

/// As the one without options.
arrow::Result<int64_t> SavePoints(arrow::RecordBatchReader& points, std::string_view path,
                                  const SaveOptions& options);

/// For the library's own use. The flat values of a block of the variable with that number.
using ReadBlock = std::function<arrow::Result<std::shared_ptr<arrow::Array>>(
    size_t variable, const std::vector<int64_t>& start, const std::vector<int64_t>& count)>;

/// For the library's own use. Writes a new NetCDF-4 file, which appears whole or not at all. A
/// variable of numbers or of bytes of a fixed size may have an empty array of that type. `read`
/// then gives its values, a block at a time and on any thread. For bytes it gives texts.
arrow::Status SaveNetCdf(const Dataset& dataset, const ReadBlock& read, std::string_view path,
                         const SaveOptions& options);

/// For the library's own use. The line by which a file's `history` says where it came from.
std::string HistoryLine(std::string_view command, std::string_view table, std::string_view version,
                        std::string_view request);

}  // namespace lance_nd
