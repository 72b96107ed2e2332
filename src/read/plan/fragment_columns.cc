#include "read/plan/fragment_columns.h"

#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "model/columns.h"
#include "model/values/values.h"
#include "read/plan/field_cursors.h"
#include "read/plan/row_batches.h"
#include "sql/functions/casts.h"

namespace lance_nd::read {

Result<model::ArrayPtr> InWorkingType(const Result<model::ArrayPtr>& read) {
  ARROW_ASSIGN_OR_RAISE(const model::ArrayPtr stored, read);
  // Most lists differ only in that their items cannot be null, and a cast is slow to see that.
  if (stored->type_id() == arrow::Type::LIST) {
    ARROW_ASSIGN_OR_RAISE(const model::ArrayPtr items,
                          InWorkingType(static_cast<const arrow::ListArray&>(*stored).values()));
    return model::WithItems(*stored, items);
  }
  ARROW_ASSIGN_OR_RAISE(const auto working,
                        sql::Convert(stored, model::WorkingType(stored->type())));
  return working.make_array();
}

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
    return InWorkingType(fields[index]->Read(rows, &prefetch)).Value(&arrays[index]);
  }));
  return arrays;
}

Result<const table::PartGroup*> FragmentColumns::GroupLedBy(int64_t row) const {
  ARROW_ASSIGN_OR_RAISE(const auto* parts, table::PartsIn(snapshot_, reader_.fragment()));
  const auto found = parts->leaders.find(row);
  return found == parts->leaders.end() ? nullptr : found->second;
}

Result<Ranges> FragmentColumns::LeadersAmong(RangeSpan rows) const {
  ARROW_ASSIGN_OR_RAISE(const auto* parts, table::PartsIn(snapshot_, reader_.fragment()));
  Ranges leaders;
  for (const auto& [row, group] : parts->leaders) Extend(leaders, {row, row + 1});
  return Intersection(leaders, rows);
}

Result<std::map<int64_t, SplitVariable>> FragmentColumns::SplitAmong(RangeSpan rows,
                                                                     const file::Field& column) {
  std::map<int64_t, SplitVariable> split;
  ARROW_ASSIGN_OR_RAISE(const Ranges leaders, LeadersAmong(rows));
  ARROW_RETURN_NOT_OK(model::ForEachRow(leaders, [&](int64_t row) -> Status {
    ARROW_ASSIGN_OR_RAISE(auto variable, SplitVariable::Find(*this, row, column));
    if (variable) split.emplace(row, std::move(*variable));
    return Status::OK();
  }));
  return split;
}

Result<std::optional<SplitVariable>> StoredBatch::Split(std::string_view column) const {
  const file::Field* field = size_ == 1 ? columns_.snapshot().FindColumn(column) : nullptr;
  return field != nullptr ? SplitVariable::Find(columns_, rows_[0].begin, *field)
                          : std::optional<SplitVariable>();
}

Result<arrow::ArrayVector> StoredBatch::Read(std::span<const ColumnPath> paths,
                                             RangeSpan positions) const {
  const Ranges rows = Pick(rows_, positions);
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector arrays,
                        cursors_ ? cursors_->Read(paths, rows) : columns_.Read(paths, rows));
  for (size_t i = 0; size_ == 1 && !positions.empty() && i < paths.size(); ++i) {
    std::string_view column = paths[i][0];
    const bool is_bound = column.starts_with(model::kStatsOfPrefix);
    if (paths[i].size() != 2 || column == model::kGlobalAttrs ||
        (!is_bound && paths[i][1] != model::kDimSizes))
      continue;
    if (is_bound) column.remove_prefix(model::kStatsOfPrefix.size());
    ARROW_ASSIGN_OR_RAISE(const auto split, Split(column));
    if (!split) continue;
    if (is_bound) {
      ARROW_ASSIGN_OR_RAISE(auto bound, split->ReadBound(paths[i][1]));
      if (bound) arrays[i] = std::move(bound);
      continue;
    }
    const std::vector<uint32_t> sizes(split->shape().begin(), split->shape().end());
    const arrow::ListScalar list(
        std::make_shared<arrow::UInt32Array>(std::ssize(sizes), arrow::Buffer::FromVector(sizes)));
    ARROW_ASSIGN_OR_RAISE(arrays[i], arrow::MakeArrayFromScalar(list, 1));
  }
  return arrays;
}

Result<std::optional<model::LazyValues>> StoredBatch::Lazy(const std::string& column) const {
  ARROW_ASSIGN_OR_RAISE(const auto split, Split(column));
  if (!split) return std::nullopt;
  const auto read = [variable = *split](Range flat) { return InWorkingType(variable.Read(flat)); };
  return model::LazyValues{split->size(), read};
}

Result<std::vector<Ranges>> WithHeadsAlone(FragmentColumns& columns,
                                           std::span<const ColumnPath> paths,
                                           std::vector<Ranges> batches) {
  const bool needs_variables = std::ranges::any_of(paths, [&](const ColumnPath& path) {
    const file::Field* column = columns.snapshot().FindColumn(path[0]);
    return column != nullptr && model::IsVariable(*column);
  });
  std::vector<Ranges> result;
  for (Ranges& batch : batches) {
    ARROW_ASSIGN_OR_RAISE(const Ranges leaders, columns.LeadersAmong(batch));
    ARROW_RETURN_NOT_OK(model::ForEachRow(leaders, [&](int64_t row) -> Status {
      ARROW_ASSIGN_OR_RAISE(const table::PartGroup* group, columns.GroupLedBy(row));
      if (needs_variables && group->leader() != 0) return CheckIsWhole(columns.snapshot(), *group);
      if (batch[0].begin < row) result.push_back(Clip(batch, {0, row}));
      result.push_back({{row, row + 1}});
      batch = Clip(batch, {row + 1, INT64_MAX});
      return Status::OK();
    }));
    if (!batch.empty()) result.push_back(std::move(batch));
  }
  return result;
}

Result<Ranges> TestInBatches(FragmentColumns& columns, std::span<const ColumnPath> paths,
                             RangeSpan rows, sql::Notes* notes, const BatchTest& test) {
  // A table of one fragment has work for all cores too. Short batches reuse their memory.
  const int64_t batch_rows = std::clamp<int64_t>(Count(rows) / CoreCount() + 1, 1 << 12, 1 << 14);
  constexpr int64_t kBatchBytes = 16 << 20;
  if (rows.empty()) return Ranges();
  ARROW_ASSIGN_OR_RAISE(const table::RowWeights weights, columns.Weigh(paths));
  ARROW_ASSIGN_OR_RAISE(
      const std::vector<Ranges> batches,
      WithHeadsAlone(columns, paths, weights.Batches(rows, batch_rows, kBatchBytes)));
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
