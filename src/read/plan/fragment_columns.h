#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "model/values/rows.h"
#include "read/plan/stats_link.h"
#include "sql/refusals.h"
#include "table/row_weights.h"
#include "table/snapshot.h"

namespace lance_nd::read {

using model::ColumnPath;

/// The fields of one fragment, each opened when it is first needed. Safe to share between threads.
class FragmentColumns {
 public:
  /// The fields are those of `snapshot`. The arguments must outlive this object.
  FragmentColumns(const table::Snapshot& snapshot, const table::Fragment& fragment)
      : snapshot_(snapshot), reader_(snapshot.store(), fragment) {}

  const table::Snapshot& snapshot() const { return snapshot_; }
  /// For use while nothing else reads these columns.
  table::FragmentReader& reader() { return reader_; }

  bool Holds(const ColumnPath& path) const;
  Result<table::RowWeights> Weigh(std::span<const ColumnPath> paths);
  /// In their working types.
  Result<arrow::ArrayVector> Read(std::span<const ColumnPath> paths, RangeSpan rows);
  /// It lives as long as this object.
  Result<const table::FieldReader*> Open(const ColumnPath& path);

 private:
  const table::Snapshot& snapshot_;
  std::mutex mutex_;
  table::FragmentReader reader_;
  std::map<ColumnPath, table::FieldReader> fields_;
};

/// Empty if the schema has no such field.
table::FieldPath FindField(const table::Snapshot& snapshot, const ColumnPath& path);

/// Some rows of a fragment.
class StoredBatch final : public model::StoredRows {
 public:
  /// `columns` must outlive this object.
  StoredBatch(FragmentColumns& columns, Ranges rows)
      : columns_(columns), rows_(std::move(rows)), size_(Count(rows_)) {}

  /// In the fragment.
  const Ranges& rows() const { return rows_; }

  int64_t size() const override { return size_; }
  bool Holds(const ColumnPath& path) const override { return columns_.Holds(path); }
  Result<arrow::ArrayVector> Read(std::span<const ColumnPath> paths,
                                  RangeSpan positions) const override {
    return columns_.Read(paths, Pick(rows_, positions));
  }
  bool HasTrueStats(const std::string& column) const override {
    return FindTrueStats(columns_.snapshot(), columns_.reader(), column) != nullptr;
  }
  model::Renames renames() const override {
    return RenamesIn(columns_.snapshot(), columns_.reader().fragment());
  }

 private:
  FragmentColumns& columns_;
  const Ranges rows_;
  const int64_t size_;
};

/// Picks some of a batch, by their positions in it. It is given notes to take if the caller wants
/// any.
using BatchTest = std::function<Result<Ranges>(const StoredBatch&, sql::Notes*)>;

/// Runs `test` side by side on batches of `rows`, which are sized by the fields at `paths`. The
/// result and the notes are of rows in the fragment.
Result<Ranges> TestInBatches(FragmentColumns& columns, std::span<const ColumnPath> paths,
                             RangeSpan rows, sql::Notes* notes, const BatchTest& test);

}  // namespace lance_nd::read
