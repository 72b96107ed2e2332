#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "model/values/rows.h"
#include "read/parts/split_variable.h"
#include "read/plan/stats_link.h"
#include "sql/refusals.h"
#include "table/row_weights.h"
#include "table/snapshot.h"

namespace lance_nd::read {

using model::ColumnPath;

class FieldCursors;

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
  /// In their working types, and as they are stored: a large variable of a head is a stand-in.
  Result<arrow::ArrayVector> Read(std::span<const ColumnPath> paths, RangeSpan rows);
  /// It lives as long as this object.
  Result<const table::FieldReader*> Open(const ColumnPath& path);

  /// Null unless the row stands for several parts.
  Result<const table::PartGroup*> GroupLedBy(int64_t row) const;
  Result<Ranges> LeadersAmong(RangeSpan rows) const;
  /// By row, for those in which the column is a stand-in.
  Result<std::map<int64_t, SplitVariable>> SplitAmong(RangeSpan rows, const file::Field& column);

 private:
  const table::Snapshot& snapshot_;
  std::mutex mutex_;
  table::FragmentReader reader_;
  std::map<ColumnPath, table::FieldReader> fields_;
};

/// What was read of a field, in the type that predicates work on.
Result<model::ArrayPtr> InWorkingType(const Result<model::ArrayPtr>& read);

/// Empty if the schema has no such field.
table::FieldPath FindField(const table::Snapshot& snapshot, const ColumnPath& path);

/// Some rows of a fragment. A head must be alone, and then has the shapes and stats of its whole.
class StoredBatch final : public model::StoredRows {
 public:
  /// `columns` must outlive this object, as must `cursors`, through which it reads if it has them.
  StoredBatch(FragmentColumns& columns, Ranges rows, FieldCursors* cursors = nullptr)
      : columns_(columns), cursors_(cursors), rows_(std::move(rows)), size_(Count(rows_)) {}

  /// In the fragment.
  const Ranges& rows() const { return rows_; }

  int64_t size() const override { return size_; }
  bool Holds(const ColumnPath& path) const override { return columns_.Holds(path); }
  Result<arrow::ArrayVector> Read(std::span<const ColumnPath> paths,
                                  RangeSpan positions) const override;
  Result<std::optional<model::LazyValues>> Lazy(const std::string& column) const override;
  bool HasTrueStats(const std::string& column) const override {
    return FindTrueStats(columns_.snapshot(), columns_.reader(), column) != nullptr;
  }
  model::Renames renames() const override {
    return RenamesIn(columns_.snapshot(), columns_.reader().fragment());
  }

 private:
  Result<std::optional<SplitVariable>> Split(std::string_view column) const;

  FragmentColumns& columns_;
  FieldCursors* const cursors_;
  const Ranges rows_;
  const int64_t size_;
};

/// Cuts the batches further, so that each head is alone. Refuses to look at the variables among
/// `paths` in a row that has lost its head.
Result<std::vector<Ranges>> WithHeadsAlone(FragmentColumns& columns,
                                           std::span<const ColumnPath> paths,
                                           std::vector<Ranges> batches);

/// Picks some of a batch, by their positions in it. It is given notes to take if the caller wants
/// any.
using BatchTest = std::function<Result<Ranges>(const StoredBatch&, sql::Notes*)>;

/// Runs `test` side by side on batches of `rows`, which are sized by the fields at `paths`. The
/// result and the notes are of rows in the fragment.
Result<Ranges> TestInBatches(FragmentColumns& columns, std::span<const ColumnPath> paths,
                             RangeSpan rows, sql::Notes* notes, const BatchTest& test);

}  // namespace lance_nd::read
