#include "read/plan/field_cursors.h"

#include <algorithm>

namespace lance_nd::read {

Status FieldCursors::Open(std::span<const ColumnPath> paths, RangeSpan all_rows) {
  for (const ColumnPath& path : paths) {
    if (!columns_.Holds(path)) continue;
    ARROW_ASSIGN_OR_RAISE(const table::FieldReader* reader, columns_.Open(path));
    prefetch_.Add(*reader, all_rows);
    fields_.emplace(path, Field{reader, std::vector<file::PageCursor>(reader->leaves.size())});
  }
  return prefetch_.Fetch();
}

Result<arrow::ArrayVector> FieldCursors::Read(std::span<const ColumnPath> paths, RangeSpan rows) {
  const auto is_open = [&](const ColumnPath& path) { return fields_.contains(path); };
  if (!std::ranges::all_of(paths, is_open)) return columns_.Read(paths, rows);
  arrow::ArrayVector arrays;
  for (const ColumnPath& path : paths) {
    Field& field = fields_.at(path);
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(),
                          InWorkingType(field.reader->Read(rows, &prefetch_, field.leaves)));
  }
  return arrays;
}

}  // namespace lance_nd::read
