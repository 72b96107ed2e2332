#pragma once

#include <map>

#include "read/plan/fragment_columns.h"

namespace lance_nd::read {

/// Reads a long stretch of rows in short steps, whose arrays stay in the processor's cache. A step
/// that follows another decodes no chunk or dictionary again. Use it from one thread at a time.
class FieldCursors {
 public:
  /// `columns` must outlive this object.
  explicit FieldCursors(FragmentColumns& columns) : columns_(columns) {}

  /// Names what the steps will read, and fetches it if it lies in an object store.
  Status Open(std::span<const ColumnPath> paths, RangeSpan all_rows);

  /// As `FragmentColumns::Read`, which it calls for paths that were not opened.
  Result<arrow::ArrayVector> Read(std::span<const ColumnPath> paths, RangeSpan rows);

 private:
  struct Field {
    const table::FieldReader* reader;
    std::vector<file::PageCursor> leaves;
  };

  FragmentColumns& columns_;
  table::Prefetch prefetch_;
  std::map<ColumnPath, Field> fields_;
};

}  // namespace lance_nd::read
