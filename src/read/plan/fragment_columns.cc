#include "read/plan/fragment_columns.h"

#include <algorithm>

#include <arrow/array/array_base.h>

#include "model/columns.h"
#include "read/plan/row_batches.h"
#include "sql/functions/casts.h"

namespace lance_nd::read {

table::FieldPath FindField(const table::Snapshot& snapshot, const ColumnPath& path) {
  table::FieldPath fields = {snapshot.FindColumn(path[0])};
  for (size_t i = 1; i < path.size() && fields.back() != nullptr; ++i)
    fields.push_back(model::FindChild(*fields.back(), path[i]));
  return fields.back() == nullptr ? table::FieldPath() : fields;
}

bool FragmentColumns::Holds(const ColumnPath& path) const {
  const table::FieldPath fields = FindField(snapshot_, path);
  return !fields.empty() && reader_.Has(*fields.back());
}

Result<const table::FieldReader*> FragmentColumns::Open(const ColumnPath& path) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = fields_.find(path); known != fields_.end()) return &known->second;
  ARROW_ASSIGN_OR_RAISE(table::FieldReader field, reader_.OpenField(FindField(snapshot_, path)));
  return &fields_.emplace(path, std::move(field)).first->second;
}

Result<table::RowWeights> FragmentColumns::Weigh(std::span<const ColumnPath> paths) {
  table::RowWeights weights(reader_.fragment().physical_rows);
  for (const ColumnPath& path : paths) {
    if (!Holds(path)) continue;
    ARROW_ASSIGN_OR_RAISE(const table::FieldReader* field, Open(path));
    weights.AddDecoded(*field);
  }
  return weights;
}

Result<arrow::ArrayVector> FragmentColumns::Read(std::span<const ColumnPath> paths,
                                                 RangeSpan rows) {
  std::vector<const table::FieldReader*> fields;
  table::Prefetch prefetch;
  for (const ColumnPath& path : paths) {
    ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), Open(path));
    prefetch.Add(*fields.back(), rows);
  }
  ARROW_RETURN_NOT_OK(prefetch.Fetch());
  arrow::ArrayVector arrays(fields.size());
  ARROW_RETURN_NOT_OK(ParallelFor(fields.size(), [&](size_t index) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto stored, fields[index]->Read(rows, &prefetch));
    ARROW_ASSIGN_OR_RAISE(const auto working,
                          sql::Convert(stored, model::WorkingType(stored->type())));
    arrays[index] = working.make_array();
    return Status::OK();
  }));
  return arrays;
}

Result<Ranges> TestInBatches(FragmentColumns& columns, std::span<const ColumnPath> paths,
                             RangeSpan rows, sql::Notes* notes, const BatchTest& test) {
  // A table of one fragment has work for all cores too.
  const int64_t batch_rows = std::clamp<int64_t>(Count(rows) / CoreCount() + 1, 1 << 12, 1 << 16);
  constexpr int64_t kBatchBytes = 16 << 20;
  if (rows.empty()) return Ranges();
  ARROW_ASSIGN_OR_RAISE(const table::RowWeights weights, columns.Weigh(paths));
  const std::vector<Ranges> batches = weights.Batches(rows, batch_rows, kBatchBytes);
  std::vector<Ranges> picked(batches.size());
  std::vector<sql::Notes> taken(batches.size());
  const auto test_one = [&](size_t index) {
    return test(StoredBatch(columns, batches[index]), notes != nullptr ? &taken[index] : nullptr)
        .Value(&picked[index]);
  };
  ARROW_RETURN_NOT_OK(
      ParallelFor(batches.size(), test_one, BatchesAtOnce(columns.snapshot().store())));
  Ranges all;
  for (size_t index = 0; index < batches.size(); ++index) {
    for (const Range& range : Pick(batches[index], picked[index])) Extend(all, range);
    for (const auto& [note, positions] : taken[index]) {
      sql::AddNote(*notes, note, Pick(batches[index], positions));
    }
  }
  return all;
}

}  // namespace lance_nd::read
