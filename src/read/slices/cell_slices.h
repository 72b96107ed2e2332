#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lance_nd/scanner.h"
#include "read/plan/fragment_columns.h"

/// Reads the same slice of many cells of one variable in one fragment.
namespace lance_nd::read {

struct Cells {
  std::vector<int64_t> rows;
  std::vector<std::vector<int64_t>> shapes;

  /// Leaves out the rows that lack the variable.
  static Result<Cells> Find(table::FragmentReader& fragment, const file::Field& column,
                            RangeSpan rows, const table::Prefetch* prefetch = nullptr);
};

Status CheckSlices(const std::vector<int64_t>& shape, std::span<const Slice> slices);

Result<const table::FieldReader*> OpenValues(FragmentColumns& fragment, const file::Field& column);

/// Calls `take(i, values)`, on any thread, with the slice of each cell. `room_for(i)` is where the
/// caller would like those values, or empty.
Status ForEachSlice(const table::FieldReader& values, const Cells& cells,
                    std::span<const Slice> slices, const arrow::StopToken& stop,
                    const std::function<std::span<uint8_t>(int64_t)>& room_for,
                    const std::function<void(int64_t, std::shared_ptr<arrow::Array>)>& take);

}  // namespace lance_nd::read
