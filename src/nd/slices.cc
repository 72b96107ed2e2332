#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <set>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/util/bit_run_reader.h>
#include <fmt/ranges.h>

#include "base/tasks.h"
#include "file/arrow_bridge.h"
#include "lance_nd/scanner.h"
#include "lance_nd/stack.h"
#include "nd/layout.h"
#include "nd/row_reader.h"
#include "nd/selection.h"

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

// The part of one cell that a read wants.
struct Wanted {
  Ranges elements;
  int64_t cell_length = 0;

  static Result<Wanted> Of(const std::vector<int64_t>& shape, std::span<const Slice> slices) {
    if (shape.size() != slices.size() || !std::ranges::equal(slices, shape, LiesWithin)) {
      return InvalidArgument("the slice does not fit the shape ({})", fmt::join(shape, ", "));
    }
    double length = 1;
    for (const int64_t size : shape) length *= static_cast<double>(size);
    if (length > INT32_MAX) return Corrupt("a cell has an impossible shape");
    Wanted wanted{.cell_length = static_cast<int64_t>(length)};
    if (length > 0) AddElements(shape, slices, 0, wanted.elements);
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

// The values may be decoded into `room`, if they fit.
Result<ArrayPointer> ReadSlice(const table::FieldReader& values, int64_t row, const Wanted& wanted,
                               std::span<uint8_t> room) {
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
      ARROW_RETURN_NOT_OK(
          leaf.file->ReadElements(leaf.pages, leaf.shape, row, wanted.elements, out));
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

// Some cells of one variable in one fragment.
struct Cells {
  std::vector<int64_t> rows;
  std::vector<std::vector<int64_t>> shapes;

  // Leaves out the rows that lack the variable.
  static Result<Cells> Find(table::FragmentReader& fragment, const file::Field& column,
                            RangeSpan rows, const table::Prefetch* prefetch = nullptr) {
    ARROW_ASSIGN_OR_RAISE(const auto sizes, nd::ShapeReader::Open(fragment, column));
    ARROW_ASSIGN_OR_RAISE(auto found, sizes.Read(rows, prefetch));
    Cells cells{.shapes = std::move(found.shapes)};
    for (const Range& range : Pick(rows, found.present)) {
      for (int64_t row = range.begin; row < range.end; ++row) cells.rows.push_back(row);
    }
    return cells;
  }
};

Result<table::FieldReader> OpenValues(table::FragmentReader& fragment, const file::Field& column) {
  return fragment.OpenField({&column, nd::FindChild(column, nd::kValues)});
}

// Calls `take(i, values)`, on any thread, with the slice of each cell. `room_for(i)` is where the
// caller would like those values, or empty.
template <typename RoomFor, typename Take>
Status ForEachSlice(const table::FieldReader& values, const Cells& cells,
                    std::span<const Slice> slices, const arrow::StopToken& stop,
                    const RoomFor& room_for, const Take& take) {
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
      ARROW_ASSIGN_OR_RAISE(const Wanted wanted, Wanted::Of(cells.shapes[i], slices));
      ARROW_ASSIGN_OR_RAISE(
          ArrayPointer part,
          lists
              ? wanted.TakeFrom(static_cast<arrow::ListArray&>(*lists).value_slice(i - group.begin))
              : ReadSlice(values, cells.rows[i], wanted, room_for(i)));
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
  return ParallelFor(groups.size(), read_group, ThreadsFor(guide.file->is_remote()));
}

template <typename Float>
void FillNullsWithNan(const arrow::ArrayData& values, uint8_t* out) {
  arrow::internal::BitRunReader validity(values.buffers[0]->data(), values.offset, values.length);
  for (int64_t position = 0; position < values.length;) {
    const arrow::internal::BitRun run = validity.NextRun();
    if (!run.set) std::fill_n(reinterpret_cast<Float*>(out) + position, run.length, Float{NAN});
    position += run.length;
  }
}

// False if a null has no NaN to stand for it.
bool CopyNumbers(const arrow::Array& values, std::span<uint8_t> out) {
  const arrow::ArrayData& data = *values.data();
  const auto* source = data.GetValues<uint8_t>(1, data.offset * data.type->byte_width());
  if (source != out.data()) std::ranges::copy(std::span(source, out.size()), out.begin());
  if (values.null_count() == 0) return true;
  if (values.type_id() == arrow::Type::FLOAT) {
    FillNullsWithNan<float>(data, out.data());
  } else if (values.type_id() == arrow::Type::DOUBLE) {
    FillNullsWithNan<double>(data, out.data());
  } else {
    return false;
  }
  return true;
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
    ARROW_ASSIGN_OR_RAISE(const Cells cells, Cells::Find(fragment, *column, rows));
    ARROW_ASSIGN_OR_RAISE(const auto values, OpenValues(fragment, *column));
    ARROW_RETURN_NOT_OK(ForEachSlice(
        values, cells, request.slices, request.stop, [](int64_t) { return std::span<uint8_t>(); },
        [&](int64_t i, ArrayPointer part) { results.at(cells.rows[i]) = std::move(part); }));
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
  const auto read = [&](size_t index) {
    table::FragmentReader fragment(snapshot.store(), fragments[touched[index]]);
    return ReadFromFragment(request, fragment, by_fragment.at(touched[index]));
  };
  const Status status = ParallelFor(touched.size(), read, ThreadsFor(snapshot.store().is_remote()));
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

class Stack::Impl {
 public:
  Status Open(const Table& table, std::string_view variable, const RowSelection& selection) {
    snapshot_ = table.snapshot();
    name_ = variable;
    ARROW_ASSIGN_OR_RAISE(const auto selector, nd::Selector::Make(snapshot_, selection));
    ARROW_ASSIGN_OR_RAISE(const auto columns, nd::ColumnsOfVariables(*snapshot_, {&name_, 1}));
    is_uniform_ = columns.size() == 1;
    if (!is_uniform_) return Status::OK();
    column_ = columns[0];
    parts_.resize(snapshot_->manifest().fragments.size());
    ARROW_RETURN_NOT_OK(snapshot_->Explain(ForEachPart([&](size_t index) {
      ARROW_RETURN_NOT_OK(selection.stop.Poll());
      return OpenPart(selector, index);
    })));
    for (Part& part : parts_) {
      part.first_row = std::exchange(rows_, rows_ + std::ssize(part.cells.rows));
    }
    return Status::OK();
  }

  Result<bool> ReadInto(std::span<const Slice> slices, std::span<uint8_t> out,
                        const arrow::StopToken& stop) const {
    if (!is_uniform_ || rows_ == 0) return InvalidArgument("'{}' makes no stack", name_);
    const auto type = file::LeafType(nd::ValueField(*column_).type);
    double size = type.ok() && arrow::is_numeric((*type)->id()) ? (*type)->byte_width() : NAN;
    for (const Slice& slice : slices) size *= static_cast<double>(slice.count);
    if (size * static_cast<double>(rows_) != static_cast<double>(out.size())) {
      return InvalidArgument("the slices of '{}' are not {} bytes of numbers", name_, out.size());
    }
    if (out.empty()) return true;
    std::atomic<bool> is_complete = true;
    const Status status = ForEachPart([&](size_t index) -> Status {
      const Part& part = parts_[index];
      if (part.cells.rows.empty()) return Status::OK();
      std::optional<table::FieldReader> reopened;
      if (!part.values) {
        table::FragmentReader fragment = OpenFragment(index);
        ARROW_ASSIGN_OR_RAISE(reopened, OpenValues(fragment, *column_));
      }
      const auto room_for = [&, each = out.size() / rows_](int64_t i) {
        return out.subspan((part.first_row + i) * each, each);
      };
      return ForEachSlice(reopened ? *reopened : *part.values, part.cells, slices, stop, room_for,
                          [&](int64_t i, const ArrayPointer& values) {
                            if (!CopyNumbers(*values, room_for(i))) is_complete = false;
                          });
    });
    ARROW_RETURN_NOT_OK(snapshot_->Explain(At(fmt::format("variable '{}'", name_), status)));
    return is_complete.load();
  }

 private:
  friend class Stack;

  // Each open fragment holds a file descriptor and its metadata.
  static constexpr int kMostOpenFragments = 128;

  struct Part {
    Cells cells;
    int64_t first_row = 0;
    std::optional<table::FieldReader> values;
  };

  Status ForEachPart(const std::function<Status(size_t)>& body) const {
    return ParallelFor(parts_.size(), body, ThreadsFor(snapshot_->store().is_remote()));
  }

  table::FragmentReader OpenFragment(size_t index) const {
    return {snapshot_->store(), snapshot_->manifest().fragments[index]};
  }

  Status OpenPart(const nd::Selector& selector, size_t index) {
    table::FragmentReader fragment = OpenFragment(index);
    ARROW_ASSIGN_OR_RAISE(const Ranges rows, selector.Select(fragment));
    if (rows.empty()) return Status::OK();
    Part& part = parts_[index];
    ARROW_ASSIGN_OR_RAISE(const auto outlines, nd::RowReader::Open(fragment, {&column_, 1}, false));
    ARROW_ASSIGN_OR_RAISE(const auto records, OpenRecords(fragment));
    table::Prefetch prefetch;
    outlines.AddTo(prefetch, rows);
    prefetch.Add(records, rows);
    ARROW_RETURN_NOT_OK(prefetch.Fetch());
    ARROW_ASSIGN_OR_RAISE(part.cells, Cells::Find(fragment, *column_, rows, &prefetch));
    if (std::ssize(part.cells.rows) < Count(rows)) is_uniform_ = false;
    if (!is_uniform_) return Status::OK();
    if (open_fragments_++ < kMostOpenFragments) {
      ARROW_ASSIGN_OR_RAISE(part.values, OpenValues(fragment, *column_));
    }
    return AddSamples(outlines, records, prefetch, rows, part.cells);
  }

  Result<table::FieldReader> OpenRecords(table::FragmentReader& fragment) const {
    const file::Field* attrs = snapshot_->FindColumn(nd::kGlobalAttrs);
    const file::Field* record = attrs ? nd::FindChild(*attrs, nd::kEncodingAttribute) : nullptr;
    if (record == nullptr || record->type != "string") {
      return table::FieldReader{.type = arrow::utf8()};
    }
    return fragment.OpenField({attrs, record});
  }

  Status AddSamples(const nd::RowReader& outlines, const table::FieldReader& all_records,
                    const table::Prefetch& prefetch, RangeSpan all_rows, const Cells& cells) {
    constexpr int64_t kRecordsAtOnce = 1024;
    for (int64_t first = 0; first < std::ssize(cells.rows); first += kRecordsAtOnce) {
      const Range positions{first, first + kRecordsAtOnce};
      ARROW_ASSIGN_OR_RAISE(const auto read,
                            all_records.Read(Pick(all_rows, {&positions, 1}), &prefetch));
      const auto& records = static_cast<const arrow::StringArray&>(*read);
      Ranges rows;
      std::vector<std::string_view> unseen;
      for (int64_t i = 0; i < records.length(); ++i) {
        const std::string_view record = records.GetView(i);
        if (i > 0 && record == records.GetView(i - 1)) continue;
        const std::scoped_lock lock(mutex_);
        if (records_.contains(record)) continue;
        unseen.push_back(*records_.emplace(record).first);
        Extend(rows, {cells.rows[first + i], cells.rows[first + i] + 1});
      }
      if (rows.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> samples, outlines.Read(rows, prefetch));
      const std::scoped_lock lock(mutex_);
      for (size_t i = 0; i < samples.size(); ++i) {
        samples_.emplace_back(std::move(samples[i])).encoding = unseen[i];
      }
    }
    return Status::OK();
  }

  table::SnapshotPointer snapshot_;
  std::string name_;
  const file::Field* column_ = nullptr;
  std::vector<Part> parts_;
  int64_t rows_ = 0;
  std::atomic<bool> is_uniform_ = true;
  std::atomic<int> open_fragments_ = 0;
  std::mutex mutex_;
  std::set<std::string, std::less<>> records_;
  std::vector<Dataset> samples_;
};

Result<Stack> Stack::Open(const Table& table, std::string_view variable,
                          const RowSelection& selection) {
  auto impl = std::make_shared<Impl>();
  ARROW_RETURN_NOT_OK(impl->Open(table, variable, selection));
  Stack stack;
  stack.impl_ = std::move(impl);
  return stack;
}

int64_t Stack::rows() const { return impl_->rows_; }

bool Stack::is_uniform() const { return impl_->is_uniform_; }

const std::vector<Dataset>& Stack::samples() const { return impl_->samples_; }

std::vector<std::vector<int64_t>> Stack::shapes() const {
  std::set<std::vector<int64_t>> shapes;
  for (const Impl::Part& part : impl_->parts_) {
    shapes.insert(part.cells.shapes.begin(), part.cells.shapes.end());
  }
  return {shapes.begin(), shapes.end()};
}

Result<bool> Stack::ReadInto(std::span<const Slice> slices, std::span<uint8_t> out,
                             const arrow::StopToken& stop) const {
  return impl_->ReadInto(slices, out, stop);
}

}  // namespace lance_nd
