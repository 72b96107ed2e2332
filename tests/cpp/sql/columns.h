#pragma once

#include <vector>

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "sql/functions/casts.h"
#include "sql/points.h"
#include "sql/predicate.h"

namespace lance_nd::sql {

using FieldPtr = std::shared_ptr<arrow::Field>;

inline FieldPtr VariableField(const std::string& name, const std::shared_ptr<arrow::DataType>& type,
                              const arrow::FieldVector& attributes = {}) {
  arrow::FieldVector parts = {arrow::field("values", arrow::list(type)),
                              arrow::field("dim_names", arrow::list(arrow::utf8())),
                              arrow::field("dim_sizes", arrow::list(arrow::uint32()))};
  if (!attributes.empty()) parts.push_back(arrow::field("attrs", arrow::struct_(attributes)));
  return arrow::field(name, arrow::struct_(parts),
                      arrow::key_value_metadata({"ARROW:extension:name"}, {"nd_arrow.array"}));
}

inline FieldPtr StatsField(const std::string& name, const std::shared_ptr<arrow::DataType>& type) {
  return arrow::field("__stats__:" + name, arrow::struct_({{"min", type}, {"max", type}}));
}

/// A field whose name for users is `name`.
inline FieldPtr Named(const FieldPtr& stored, const std::string& name) {
  const std::string raw = stored->name().ends_with("@raw") ? "true" : "false";
  return stored->WithMergedMetadata(
      arrow::key_value_metadata({"lance_nd:name", "lance_nd:raw"}, {name, raw}));
}

/// Gives fields as a scanner would: each is null wherever one of its parents is.
class BatchRows final : public model::StoredRows {
 public:
  explicit BatchRows(std::shared_ptr<arrow::RecordBatch> rows) : rows_(std::move(rows)) {}

  const arrow::RecordBatch& batch() const { return *rows_; }
  SchemaPtr schema() const { return rows_->schema(); }

  int64_t size() const override { return rows_->num_rows(); }
  bool Holds(const ColumnPath& path) const override { return Find(path) != nullptr; }

  Result<arrow::ArrayVector> Read(std::span<const ColumnPath> paths,
                                  RangeSpan positions) const override {
    arrow::ArrayVector columns;
    for (const ColumnPath& path : paths) {
      arrow::ArrayVector parts;
      for (const Range& range : positions)
        parts.push_back(Find(path)->Slice(range.begin, range.size()));
      ARROW_ASSIGN_OR_RAISE(const auto stored,
                            parts.size() == 1 ? parts[0] : arrow::Concatenate(parts));
      ARROW_ASSIGN_OR_RAISE(const Datum working,
                            Convert(stored, model::WorkingType(stored->type())));
      columns.push_back(working.make_array());
    }
    return columns;
  }

 private:
  std::shared_ptr<arrow::Array> Find(const ColumnPath& path) const {
    std::shared_ptr<arrow::Array> array = rows_->GetColumnByName(path[0]);
    for (size_t i = 1; array && i < path.size(); ++i) {
      const auto& parent = static_cast<const arrow::StructArray&>(*array);
      const int index = parent.struct_type()->GetFieldIndex(path[i]);
      array = index < 0 ? nullptr : *parent.GetFlattenedField(index);
    }
    return array;
  }

  std::shared_ptr<arrow::RecordBatch> rows_;
};

inline Status Judge(const Notes& notes) {
  Ledger ledger;
  ledger.Add(0, notes);
  return ledger.Judge([](RowPlace place) { return RowName{fmt::format("row {}", place.row)}; });
}

/// The rows that a delete would take, or its refusal.
inline Result<Ranges> Matching(const Result<Predicate>& predicate, const BatchRows& rows) {
  ARROW_RETURN_NOT_OK(predicate);
  Notes notes;
  ARROW_ASSIGN_OR_RAISE(Ranges matches, predicate->Match(rows, &notes, {}));
  ARROW_RETURN_NOT_OK(Judge(notes));
  return matches;
}

/// The keys of groups may be shorter than their batch.
inline Result<arrow::RecordBatchVector> PointsOf(const PointQuery& query, const BatchRows& rows,
                                                 std::shared_ptr<arrow::Schema>* schema = nullptr) {
  PointQuery::Types types;
  Notes notes;
  ARROW_RETURN_NOT_OK(query.Screen(rows, nullptr, {}, types));
  ARROW_RETURN_NOT_OK(query.TakeNotes(rows, notes, {}));
  ARROW_RETURN_NOT_OK(Judge(notes));
  const auto found = query.SchemaFor(types);
  if (found.index() == 1) return InvalidArgument("{}", std::get<1>(found).note.text);
  const auto& columns = std::get<0>(found);
  if (schema != nullptr) *schema = columns;
  ARROW_ASSIGN_OR_RAISE(const auto source,
                        query.Points(std::make_shared<BatchRows>(rows), *columns, {}));
  for (arrow::RecordBatchVector batches;;) {
    ARROW_ASSIGN_OR_RAISE(const PointColumns points, source->Next());
    if (points.length == 0) return batches;
    batches.push_back(arrow::RecordBatch::Make(columns, points.length, points.columns));
  }
}

}  // namespace lance_nd::sql
