#pragma once

#include <vector>

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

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

/// Picks fields as a scanner would: each is null wherever one of its parents is.
inline Result<arrow::ArrayVector> ColumnsAt(const std::vector<ColumnPath>& paths,
                                            const arrow::RecordBatch& rows) {
  arrow::ArrayVector columns;
  for (const ColumnPath& path : paths) {
    std::shared_ptr<arrow::Array> array = rows.GetColumnByName(path[0]);
    for (size_t i = 1; i < path.size(); ++i) {
      const auto& parent = static_cast<const arrow::StructArray&>(*array);
      ARROW_ASSIGN_OR_RAISE(array,
                            parent.GetFlattenedField(parent.struct_type()->GetFieldIndex(path[i])));
    }
    columns.push_back(array);
  }
  return columns;
}

}  // namespace lance_nd::sql
