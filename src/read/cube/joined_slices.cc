#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>

#include "base/exceptions.h"
#include "lance_nd/cube.h"
#include "model/columns.h"
#include "read/plan/scan_plan.h"
#include "read/table.h"

namespace lance_nd {
namespace {

// A slice with more values is worth an array of its own.
constexpr int64_t kSmallSlice = 1 << 15;
constexpr int64_t kValuesAtOnce = 1 << 19;

// Null unless one of the columns holds all these rows as plain numbers or times, in one piece.
Result<std::shared_ptr<arrow::Array>> ReadWholeCells(read::FragmentColumns& fragment,
                                                     std::span<const file::Field* const> columns,
                                                     RangeSpan rows, int64_t length) {
  for (const file::Field* column : columns) {
    const read::ColumnPath path = {column->name, std::string(model::kValues)};
    if (!fragment.Holds(path)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto split, fragment.SplitAmong(rows, *column));
    if (!split.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const auto read, fragment.Read({&path, 1}, rows));
    if (read[0]->null_count() != 0 || read[0]->type_id() != arrow::Type::LIST) continue;
    const auto& cells = static_cast<const arrow::ListArray&>(*read[0]);
    if (!arrow::is_primitive(cells.value_type()->id())) continue;
    for (int64_t i = 0; i < cells.length(); ++i) {
      if (cells.value_length(i) == length) continue;
      return Corrupt("a cell of '{}' does not fit its shape", column->name);
    }
    return cells.values()->Slice(cells.value_offset(0), cells.length() * length);
  }
  return nullptr;
}

// Empty if the rows must be read one by one.
Result<arrow::ArrayVector> ReadAsColumn(const table::SnapshotPointer& snapshot,
                                        std::span<const RowAddress> rows, const std::string& name,
                                        int64_t length, const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto columns, read::ColumnsOfVariables(*snapshot, {&name, 1}));
  const auto& fragments = snapshot->manifest().fragments;
  std::map<size_t, Ranges> wanted;
  for (const auto& [fragment, row] : rows) {
    const bool exists = fragment >= 0 && fragment < std::ssize(fragments) && row >= 0 &&
                        row < fragments[fragment].physical_rows;
    if (!exists) return arrow::ArrayVector();  // `ReadSlices` says what is wrong.
    Extend(wanted[fragment], {row, row + 1});
  }
  std::vector<arrow::ArrayVector> by_fragment(fragments.size());
  const auto plan = read::ScanPlan::OfRows(snapshot, std::move(wanted), stop);
  ARROW_RETURN_NOT_OK(plan.ForEachSelected([&](size_t fragment, const read::Selected& selected) {
    const int64_t at_once = kValuesAtOnce / length;
    arrow::ArrayVector& parts = by_fragment[fragment];
    parts.resize((Count(selected.rows) + at_once - 1) / at_once);
    const auto read_part = [&](size_t index) {
      ARROW_RETURN_NOT_OK(stop.Poll());
      const int64_t first = static_cast<int64_t>(index) * at_once;
      const Ranges some = Pick(selected.rows, Ranges{{first, first + at_once}});
      return ReadWholeCells(*selected.columns, columns, some, length).Value(&parts[index]);
    };
    return ParallelFor(parts.size(), read_part, plan.threads());
  }));
  arrow::ArrayVector all;
  for (const auto& parts : by_fragment) all.insert(all.end(), parts.begin(), parts.end());
  return std::ranges::count(all, nullptr) == 0 ? all : arrow::ArrayVector();
}

}  // namespace

Result<arrow::ArrayVector> ReadJoinedSlices(const Table& table, std::span<const RowAddress> rows,
                                            std::string_view variable,
                                            std::span<const int64_t> shape,
                                            std::span<const Slice> slices,
                                            const arrow::StopToken& stop) try {
  const auto out_of_order = [](const RowAddress& a, const RowAddress& b) {
    return std::pair(a.fragment, a.row) >= std::pair(b.fragment, b.row);
  };
  if (std::ranges::adjacent_find(rows, out_of_order) != rows.end()) {
    return InvalidArgument("the rows of joined slices must ascend");
  }
  const bool is_whole = std::ranges::equal(slices, shape, [](const Slice& slice, int64_t size) {
    return slice.start == 0 && slice.count == size && slice.step == 1;
  });
  const int64_t length = model::CellLength(shape).value_or(0);
  if (is_whole && rows.size() > 1 && length > 0 && length <= kSmallSlice) {
    ARROW_ASSIGN_OR_RAISE(auto parts, ReadAsColumn(read::SnapshotOf(table), rows,
                                                   std::string(variable), length, stop));
    if (!parts.empty()) return parts;
  }
  ARROW_ASSIGN_OR_RAISE(auto parts, ReadSlices(table, rows, variable, slices, stop));
  if (parts.size() < 2 || parts[0]->length() > kSmallSlice) return parts;
  ARROW_ASSIGN_OR_RAISE(auto joined, arrow::Concatenate(parts));
  return arrow::ArrayVector{std::move(joined)};
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
