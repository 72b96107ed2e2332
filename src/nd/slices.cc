#include <algorithm>
#include <map>

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <fmt/ranges.h>

#include "base/tasks.h"
#include "file/arrow_bridge.h"
#include "lance_nd/scanner.h"
#include "nd/layout.h"
#include "nd/row_reader.h"

namespace lance_nd {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;

bool LiesWithin(const Slice& slice, int64_t size) {
  if (slice.start < 0 || slice.count < 0 || slice.step < 1) return false;
  return slice.count == 0 ||
         (slice.start < size && (size - 1 - slice.start) / slice.step >= slice.count - 1);
}

void AddElements(std::span<const int64_t> shape, std::span<const Slice> slices, int64_t outer,
                 Ranges& elements) {
  if (slices.empty()) return Extend(elements, {outer, outer + 1});
  const int64_t first = outer * shape[0] + slices[0].start;
  if (slices.size() == 1 && slices[0].step == 1) {
    return Extend(elements, {first, first + slices[0].count});
  }
  for (int64_t i = 0; i < slices[0].count; ++i) {
    AddElements(shape.subspan(1), slices.subspan(1), first + i * slices[0].step, elements);
  }
}

Result<ArrayPointer> ItemsOf(Result<ArrayPointer> one_list) {
  ARROW_RETURN_NOT_OK(one_list);
  return static_cast<const arrow::ListArray&>(**one_list).values();
}

Result<ArrayPointer> ReadElements(const table::FieldReader& values, int64_t row,
                                  RangeSpan elements) {
  std::vector<file::LeafData> data;
  std::vector<file::LeafSlot> slots;
  data.reserve(values.leaves.size());
  for (const table::LeafReader& leaf : values.leaves) {
    if (!leaf.file) return Corrupt("a variable has dimensions but no values");
    slots.push_back({&leaf.shape, &data.emplace_back(leaf.shape)});
    ARROW_RETURN_NOT_OK(
        leaf.file->ReadElements(leaf.pages, leaf.shape, row, elements, data.back()));
  }
  ARROW_ASSIGN_OR_RAISE(const auto list, file::Assemble(values.type, values.depth, 1, slots));
  return ItemsOf(arrow::MakeArray(list));
}

Result<ArrayPointer> ReadSlice(const table::FieldReader& values, int64_t row,
                               const std::vector<int64_t>& shape, std::span<const Slice> slices) {
  if (shape.size() != slices.size() || !std::ranges::equal(slices, shape, LiesWithin)) {
    return InvalidArgument("the slice does not fit the shape ({})", fmt::join(shape, ", "));
  }
  double length = 1;
  for (const int64_t size : shape) length *= static_cast<double>(size);
  if (length > INT32_MAX) return Corrupt("a cell has an impossible shape");
  Ranges elements;
  if (length > 0) AddElements(shape, slices, 0, elements);
  if (elements.empty()) return arrow::MakeEmptyArray(values.type->field(0)->type());

  // Elements that are lists themselves cannot be found without reading all before them.
  const bool is_flat = std::ranges::all_of(
      values.leaves, [](const table::LeafReader& leaf) { return leaf.shape.max_rep == 1; });
  if (is_flat && static_cast<double>(elements[0].size()) < length) {
    return ReadElements(values, row, elements);
  }
  const Range only{row, row + 1};
  ARROW_ASSIGN_OR_RAISE(const ArrayPointer all, ItemsOf(values.Read({&only, 1})));
  if (static_cast<double>(all->length()) != length) return Corrupt("a cell does not fit its shape");
  arrow::ArrayVector parts;
  for (const Range& range : elements) parts.push_back(all->Slice(range.begin, range.size()));
  return parts.size() == 1 ? parts[0] : arrow::Concatenate(parts);
}

struct Request {
  std::vector<const file::Field*> columns;
  std::span<const Slice> slices;
  const arrow::StopToken& stop;
};

// `results` has an entry for each wanted row. Those that lack the variable stay null.
Status ReadFromFragment(const Request& request, table::FragmentReader& fragment,
                        std::map<int64_t, ArrayPointer>& results) {
  Ranges rows;
  for (const auto& [row, result] : results) Extend(rows, {row, row + 1});
  for (const file::Field* column : request.columns) {
    if (!fragment.Has(*column)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto sizes, nd::ShapeReader::Open(fragment, *column));
    ARROW_ASSIGN_OR_RAISE(const auto cells, sizes.Read(rows));
    ARROW_ASSIGN_OR_RAISE(const auto values,
                          fragment.OpenField({column, nd::FindChild(*column, nd::kValues)}));
    std::vector<int64_t> present;
    for (const Range& range : Pick(rows, cells.present)) {
      for (int64_t row = range.begin; row < range.end; ++row) present.push_back(row);
    }
    ARROW_RETURN_NOT_OK(ParallelFor(present.size(), [&](size_t i) {
      ARROW_RETURN_NOT_OK(request.stop.Poll());
      return ReadSlice(values, present[i], cells.shapes[i], request.slices)
          .Value(&results.at(present[i]));
    }));
  }
  return Status::OK();
}

}  // namespace

Result<arrow::ArrayVector> ReadSlices(const Table& table, std::span<const RowAddress> rows,
                                      std::string_view variable, std::span<const Slice> slices,
                                      const arrow::StopToken& stop) {
  const table::Snapshot& snapshot = *table.snapshot();
  const auto& fragments = snapshot.manifest().fragments;
  const std::string name(variable);
  Request request{.slices = slices, .stop = stop};
  ARROW_ASSIGN_OR_RAISE(request.columns, nd::ColumnsOfVariables(snapshot, {&name, 1}));

  std::map<int64_t, std::map<int64_t, ArrayPointer>> by_fragment;
  std::vector<int64_t> touched;
  for (const auto& [fragment, row] : rows) {
    if (fragment < 0 || fragment >= std::ssize(fragments) || row < 0 ||
        row >= fragments[fragment].physical_rows) {
      return InvalidArgument("version {} has no row {} in fragment {}", table.version(), row,
                             fragment);
    }
    if (!by_fragment.contains(fragment)) touched.push_back(fragment);
    by_fragment[fragment][row] = nullptr;
  }
  const Status status = ParallelFor(touched.size(), [&](size_t index) {
    table::FragmentReader fragment(snapshot.store(), fragments[touched[index]]);
    return ReadFromFragment(request, fragment, by_fragment.at(touched[index]));
  });
  ARROW_RETURN_NOT_OK(snapshot.Explain(At(fmt::format("variable '{}'", name), status)));

  arrow::ArrayVector results;
  for (const auto& [fragment, row] : rows) {
    if (!results.emplace_back(by_fragment[fragment][row])) {
      return InvalidArgument("row {} of those asked for has no variable '{}'", results.size() - 1,
                             name);
    }
  }
  return results;
}

}  // namespace lance_nd
