#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/range.h"
#include "model/names.h"
#include "model/renames.h"

namespace lance_nd::model {

/// The values of a variable that is stored in parts, which its cell only stands in for.
struct LazyValues {
  int64_t length = 0;
  /// Takes flat positions.
  std::function<Result<ArrayPtr>(Range)> read;
};

/// Some rows as they are stored, wherever that is.
class StoredRows {
 public:
  virtual ~StoredRows() = default;

  virtual int64_t size() const = 0;
  /// False only if none of the rows has the field.
  virtual bool Holds(const ColumnPath& path) const = 0;
  /// Each field at these positions, in its working type. It is null wherever one of its parents is.
  virtual Result<arrow::ArrayVector> Read(std::span<const ColumnPath> paths,
                                          RangeSpan positions) const = 0;

  /// False if another writer may have changed the variable's values and left its stats.
  virtual bool HasTrueStats(const std::string& /*column*/) const { return true; }
  virtual Renames renames() const { return {}; }
  /// A row that has such values is always alone.
  virtual Result<std::optional<LazyValues>> Lazy(const std::string& /*column*/) const {
    return std::nullopt;
  }
};

/// Reads each field of some rows once, when it is first needed. Use it from one thread at a time.
class Rows {
 public:
  /// The arguments must outlive this object.
  Rows(const StoredRows& stored, RecordCache& cache) : stored_(stored), cache_(cache) {}

  int64_t size() const { return stored_.size(); }
  bool Holds(const ColumnPath& path) const { return stored_.Holds(path); }

  bool HasTrueStats(const std::string& column) const { return stored_.HasTrueStats(column); }
  Result<std::optional<LazyValues>> Lazy(const std::string& column) const {
    return stored_.Lazy(column);
  }

  /// Reads several fields in one go.
  Status Load(std::span<const ColumnPath> paths);
  /// Null if none of the rows has the field.
  Result<ArrayPtr> Get(const ColumnPath& path);

  /// Those that have the field.
  Result<Ranges> Having(const ColumnPath& path);
  /// The value of the first of the fields that the row has, or null.
  Result<ScalarPtr> ValueAt(const Fields& fields, std::string_view name, int64_t row);

  /// Those whose meaning can be told without their records.
  Result<Ranges> Plain();
  /// Records are many times as large as all else that a predicate needs.
  Status LoadRecords(RangeSpan rows);
  /// Null if the row has none, or it was not loaded.
  const Record* record(int64_t row) const {
    return records_.empty() ? nullptr : records_[row].get();
  }

 private:
  const StoredRows& stored_;
  RecordCache& cache_;
  std::map<ColumnPath, ArrayPtr> arrays_;
  std::vector<std::shared_ptr<const Record>> records_;
  Ranges loaded_records_;
};

const ColumnPath& PlainPath();
const ColumnPath& RecordPath();

/// The positions at which an array is not null; those at which it is true.
Ranges ValidPositions(const arrow::Array& values);
Ranges TruePositions(const arrow::Array& booleans);

/// True at the positions, and false elsewhere.
Result<ArrayPtr> MaskOf(RangeSpan positions, int64_t length);

/// Calls `visit` with each member, until one fails.
template <typename Visit>
Status ForEachRow(RangeSpan rows, const Visit& visit) {
  for (const Range& range : rows) {
    for (int64_t row = range.begin; row < range.end; ++row) ARROW_RETURN_NOT_OK(visit(row));
  }
  return Status::OK();
}

/// The members for which `holds` is true.
template <typename Holds>
Ranges RowsWhere(RangeSpan rows, const Holds& holds) {
  Ranges kept;
  for (const Range& range : rows) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      if (holds(row)) Extend(kept, {row, row + 1});
    }
  }
  return kept;
}

}  // namespace lance_nd::model
