#pragma once

#include <vector>

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>

#include "sql/predicate.h"

namespace lance_nd::sql {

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
