#include "read/slices/cell_slices.h"

#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <fmt/ranges.h>

#include "base/tasks.h"
#include "file/arrow_bridge.h"
#include "model/columns.h"
#include "read/rows/row_reader.h"

namespace lance_nd::read {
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

// The part of one cell that a read wants.
struct Wanted {
  Ranges elements;
  int64_t cell_length = 0;

  static Result<Wanted> Of(const std::vector<int64_t>& shape, std::span<const Slice> slices) {
    ARROW_RETURN_NOT_OK(CheckSlices(shape, slices));
    Wanted wanted{.cell_length = model::CellLength(shape).value_or(0)};
    if (wanted.cell_length > 0) AddElements(shape, slices, 0, wanted.elements);
    return wanted;
  }

  bool is_whole() const { return !elements.empty() && elements[0].size() == cell_length; }

  Result<ArrayPointer> TakeFrom(const ArrayPointer& cell) const {
    if (cell->length() != cell_length) return Corrupt("a cell does not fit its shape");
    if (elements.empty()) return cell->Slice(0, 0);
    arrow::ArrayVector parts;
    for (const Range& range : elements) parts.push_back(cell->Slice(range.begin, range.size()));
    return parts.size() == 1 ? parts[0] : arrow::Concatenate(parts);
  }
};

// A slice decodes only part of a cell, so a shape that is wrong would pick the wrong values unseen.
Status CheckLength(const table::LeafReader& leaf, int64_t row, const std::vector<int64_t>& shape) {
  const file::StoredPage& page = *file::PageOfRow(leaf.pages, row);
  const int64_t slots = file::PageExtent::Of(page.layout).slots;
  const int64_t length = model::CellLength(shape).value_or(0);
  const bool fits = page.rows.size() == 1 ? length == slots : length <= slots;
  if (fits || slots == 0 || length == 0 || leaf.shape.max_rep > 1) return Status::OK();
  return Corrupt("{}: a cell does not fit its shape", leaf.file->place());
}

// The values may be decoded into `room`, if they fit.
Result<ArrayPointer> ReadSlice(const table::FieldReader& values, int64_t row, const Wanted& wanted,
                               std::span<uint8_t> room, const table::Prefetch& prefetch) {
  if (wanted.elements.empty()) return arrow::MakeEmptyArray(values.type->field(0)->type());
  // Elements that are lists themselves cannot be found without reading all before them.
  const bool in_parts =
      !wanted.is_whole() && std::ranges::all_of(values.leaves, [](const table::LeafReader& leaf) {
        return leaf.shape.max_rep == 1;
      });
  const Range only{row, row + 1};
  std::vector<file::LeafData> data;
  std::vector<file::LeafSlot> slots;
  data.reserve(values.leaves.size());
  for (const table::LeafReader& leaf : values.leaves) {
    if (!leaf.file) return Corrupt("a variable has dimensions but no values");
    file::LeafData& out = data.emplace_back(leaf.shape);
    slots.push_back({&leaf.shape, &out});
    if (in_parts || wanted.is_whole()) out.values.data() = Bytes::Within(room);
    if (in_parts) {
      ARROW_RETURN_NOT_OK(leaf.file->ReadElements(leaf.pages, leaf.shape, row, wanted.elements, out,
                                                  prefetch.Of(*leaf.file)));
    } else if (room.empty()) {
      ARROW_ASSIGN_OR_RAISE(out, leaf.Read({&only, 1}));
    } else {
      ARROW_RETURN_NOT_OK(leaf.file->ReadRows(leaf.pages, leaf.shape, {&only, 1}, out));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto list, file::Assemble(values.type, values.depth, 1, slots));
  const ArrayPointer items = arrow::MakeArray(list->child_data[0]);
  return in_parts ? items : wanted.TakeFrom(items);
}

}  // namespace

Status CheckSlices(const std::vector<int64_t>& shape, std::span<const Slice> slices) {
  if (std::ranges::equal(slices, shape, LiesWithin)) return Status::OK();
  return InvalidArgument("the slice does not fit the shape ({})", fmt::join(shape, ", "));
}

Result<Cells> Cells::Find(table::FragmentReader& fragment, const file::Field& column,
                          RangeSpan rows, const table::Prefetch* prefetch) {
  ARROW_ASSIGN_OR_RAISE(const auto sizes, ShapeReader::Open(fragment, column));
  ARROW_ASSIGN_OR_RAISE(auto found, sizes.Read(rows, prefetch));
  Cells cells{.shapes = std::move(found.shapes)};
  for (const Range& range : Pick(rows, found.present)) {
    for (int64_t row = range.begin; row < range.end; ++row) cells.rows.push_back(row);
  }
  return cells;
}

Result<const table::FieldReader*> OpenValues(FragmentColumns& fragment, const file::Field& column) {
  return fragment.Open({column.name, std::string(model::kValues)});
}

Status ForEachSlice(const table::FieldReader& values, const Cells& cells,
                    std::span<const Slice> slices, const arrow::StopToken& stop,
                    const std::function<std::span<uint8_t>(int64_t)>& room_for,
                    const std::function<void(int64_t, ArrayPointer)>& take) {
  const table::LeafReader& guide = values.leaves[0];
  if (cells.rows.empty()) return Status::OK();
  if (!guide.file) return Corrupt("a variable has dimensions but no values");
  // Cells that share a page are read together, so that its dictionary and chunks are decoded once.
  constexpr int64_t kLargestSharedPage = 16 << 20;
  std::vector<Range> groups;
  for (int64_t i = 0, end_of_group = 0; i < std::ssize(cells.rows); groups.back().end = ++i) {
    if (cells.rows[i] < end_of_group) continue;
    const file::StoredPage& page = *file::PageOfRow(guide.pages, cells.rows[i]);
    const bool is_small = std::max(page.decoded_bytes, page.stored_bytes()) <= kLargestSharedPage;
    end_of_group = is_small ? page.rows.end : 0;
    groups.push_back({i, i});
  }
  table::Prefetch prefetch;
  const auto is_whole = [](const Slice& slice, int64_t size) { return slice.count == size; };
  const bool takes_parts = !std::ranges::equal(slices, cells.shapes[0], is_whole);
  if (takes_parts) prefetch.AddForSlices(values, cells.rows);
  ARROW_RETURN_NOT_OK(prefetch.Fetch());
  const auto read_group = [&](size_t index) -> Status {
    ARROW_RETURN_NOT_OK(stop.Poll());
    const Range group = groups[index];
    ArrayPointer lists;
    if (group.size() > 1) {
      Ranges rows;
      for (int64_t i = group.begin; i < group.end; ++i) {
        Extend(rows, {cells.rows[i], cells.rows[i] + 1});
      }
      ARROW_ASSIGN_OR_RAISE(lists, values.Read(rows));
    }
    for (int64_t i = group.begin; i < group.end; ++i) {
      ARROW_RETURN_NOT_OK(CheckLength(guide, cells.rows[i], cells.shapes[i]));
      ARROW_ASSIGN_OR_RAISE(const Wanted wanted, Wanted::Of(cells.shapes[i], slices));
      ARROW_ASSIGN_OR_RAISE(
          ArrayPointer part,
          lists
              ? wanted.TakeFrom(static_cast<arrow::ListArray&>(*lists).value_slice(i - group.begin))
              : ReadSlice(values, cells.rows[i], wanted, room_for(i), prefetch));
      // A small part must not keep all its neighbours in memory.
      const bool copies =
          lists && room_for(i).empty() && wanted.elements.size() <= 1 && !wanted.is_whole();
      if (copies) {
        ARROW_ASSIGN_OR_RAISE(part, arrow::Concatenate({part}));
      }
      take(i, std::move(part));
    }
    return Status::OK();
  };
  // A part of a cell is a small request, which is nearly all waiting.
  const bool is_remote = guide.file->is_remote();
  return ParallelFor(groups.size(), read_group,
                     ThreadsFor(is_remote) * (is_remote && takes_parts ? 2 : 1));
}

}  // namespace lance_nd::read
