#pragma once

#include <arrow/type_fwd.h>

#include "file/file_writer.h"

namespace lance_nd::write {

bool TypeHasStats(const arrow::DataType& type);

/// The two leaves of a variable's stats column.
struct StatsColumns {
  file::FileWriter::Column* min = nullptr;
  file::FileWriter::Column* max = nullptr;

  /// Appends a row that has the variable, with the bounds of `range` of its values. NaN is left
  /// out.
  void AppendRow(const arrow::DataType& type, const file::Values& values, Range range) const;
  void AppendAbsent(int64_t rows) const;

  /// Appends a row for each row of a variable's values.
  void AppendRows(const arrow::DataType& type, const file::LeafShape& shape,
                  const file::LeafData& values) const;
};

}  // namespace lance_nd::write
