#include "table/fragment_reader.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "base/exceptions.h"
#include "base/tasks.h"
#include "file/arrow_bridge.h"
#include "file/encodings/kernels.h"

namespace lance_nd::table {

namespace {

// About how many values these rows have, times `margin`, or 0 if the pages do not say.
int64_t GuessValues(const LeafReader& leaf, RangeSpan rows, double margin) {
  constexpr int64_t kWorthRoom = 16 << 10;
  const int64_t bytes_each = leaf.shape.width == 0 ? sizeof(int64_t) : leaf.shape.width;
  double values = 0;
  for (auto page = rows.empty() ? leaf.pages.end() : file::PageOfRow(leaf.pages, rows[0].begin);
       page != leaf.pages.end() && page->rows.begin < rows.back().end; ++page) {
    if (page->decoded_bytes < kWorthRoom) continue;
    const double share =
        static_cast<double>(Count(Clip(rows, page->rows))) / static_cast<double>(page->rows.size());
    const int64_t slots = share == 0 ? 0 : file::PageExtent::Of(page->layout).slots;
    const int64_t most = page->decoded_bytes / bytes_each;
    values += static_cast<double>(std::min(slots > 0 ? slots : page->rows.size(), most)) *
              std::min(margin * share, 1.0);
  }
  // Bit-packed values are unpacked in whole blocks.
  return values == 0 ? 0 : static_cast<int64_t>(std::min(values, 0x1p40)) + file::kBlockValues;
}

}  // namespace

Result<file::LeafData> LeafReader::Read(RangeSpan rows, const Prefetch* prefetch,
                                        file::PageCursor* cursor) const {
  file::LeafData data(shape);
  // With room up front, values are decoded in place and never moved. Spare room costs little with
  // a cursor, whose next step gets this memory.
  const double margin = cursor != nullptr ? 1.6 : 1.125;
  if (const int64_t values = shape.width <= 16 ? GuessValues(*this, rows, margin) : 0; values > 0) {
    ARROW_RETURN_NOT_OK(At(file->place(), RunCatching([&] {
                             data.values.Reserve(values);
                             return Status::OK();
                           })));
  }
  ARROW_RETURN_NOT_OK(
      file->ReadRows(pages, shape, rows, data, prefetch ? prefetch->Of(*file) : nullptr, cursor));
  return data;
}

Result<std::shared_ptr<arrow::Array>> FieldReader::Read(RangeSpan rows, const Prefetch* prefetch,
                                                        std::span<file::PageCursor> cursors) const {
  Prefetch own;
  if (prefetch == nullptr) {
    own.Add(*this, rows);
    ARROW_RETURN_NOT_OK(own.Fetch());
    prefetch = &own;
  }
  std::vector<file::LeafData> data;
  std::vector<file::LeafSlot> slots;
  data.reserve(leaves.size());
  slots.reserve(leaves.size());
  for (const LeafReader& leaf : leaves) {
    slots.push_back({&leaf.shape});
    if (!leaf.file) continue;
    file::PageCursor* cursor = cursors.empty() ? nullptr : &cursors[slots.size() - 1];
    ARROW_ASSIGN_OR_RAISE(file::LeafData read, leaf.Read(rows, prefetch, cursor));
    slots.back().data = &data.emplace_back(std::move(read));
  }
  // What is read with cursors is only summed up, and never leaves the engine.
  const auto offsets = cursors.empty() ? file::FlagOffsets::kOwn : file::FlagOffsets::kShared;
  const auto array = file::Assemble(type, depth, Count(rows), slots, offsets);
  if (array.ok()) return arrow::MakeArray(*array);
  const auto stored =
      std::ranges::find_if(leaves, [](const LeafReader& leaf) { return !!leaf.file; });
  return stored == leaves.end() ? array.status() : At(stored->file->place(), array.status());
}

Ranges* Prefetch::WantedOf(const LeafReader& leaf) {
  if (!leaf.file || !leaf.file->is_remote()) return nullptr;
  auto part = std::ranges::find(parts_, leaf.file.get(), &Part::file);
  if (part == parts_.end()) part = parts_.insert(part, Part{leaf.file.get()});
  return &part->wanted;
}

void Prefetch::Add(const LeafReader& leaf, RangeSpan rows) {
  if (Ranges* wanted = WantedOf(leaf)) leaf.file->AddBytesToFetch(leaf.pages, rows, *wanted);
}

void Prefetch::AddForSlices(const FieldReader& field, std::span<const int64_t> rows) {
  for (const LeafReader& leaf : field.leaves) {
    Ranges* wanted = WantedOf(leaf);
    if (wanted == nullptr) continue;
    for (const int64_t row : rows) leaf.file->AddBytesToSlice(leaf.pages, row, *wanted);
  }
}

void Prefetch::Add(const FieldReader& field, RangeSpan rows) {
  for (const LeafReader& leaf : field.leaves) Add(leaf, rows);
}

Status Prefetch::Fetch() {
  if (parts_.empty()) return Status::OK();
  const auto fetch = [this](size_t index) {
    Part& part = parts_[index];
    return part.file->Fetch(std::move(part.wanted)).Value(&part.bytes);
  };
  return ParallelFor(parts_.size(), fetch, ThreadsFor(true));
}

const file::FileBytes* Prefetch::Of(const file::FileReader& file) const {
  const auto part = std::ranges::find(parts_, &file, &Part::file);
  return part == parts_.end() ? nullptr : &part->bytes;
}

FragmentReader::FragmentReader(store::Store& store, const Fragment& fragment,
                               file::SealUse seal_use)
    : store_(store), fragment_(fragment), seal_use_(seal_use), files_(fragment.files.size()) {
  for (size_t index = 0; index < fragment.files.size(); ++index) {
    const DataFile& file = fragment.files[index];
    for (size_t i = 0; i < file.fields.size(); ++i) {
      // Old file versions list no columns; opening such a file says that it is not supported.
      const int32_t column = i < file.columns.size() ? file.columns[i] : INT32_MAX;
      if (file.fields[i] < 0 || column < 0) continue;
      locations_.push_back({file.fields[i], static_cast<int32_t>(index), column});
    }
  }
  std::ranges::sort(locations_, {}, &Location::id);
}

const FragmentReader::Location* FragmentReader::Find(int32_t id) const {
  const auto found = std::ranges::lower_bound(locations_, id, {}, &Location::id);
  return found != locations_.end() && found->id == id ? &*found : nullptr;
}

bool FragmentReader::Has(const file::Field& field) const {
  if (field.is_leaf()) return Find(field.id) != nullptr;
  return std::ranges::any_of(field.children, [&](const file::Field& child) { return Has(child); });
}

const DataFile* FragmentReader::FileOf(const file::Field& leaf) const {
  const Location* location = Find(leaf.id);
  return location == nullptr ? nullptr : &fragment_.files[location->file];
}

Result<LeafReader> FragmentReader::OpenLeaf(const FieldPath& path) {
  LeafReader leaf;
  ARROW_ASSIGN_OR_RAISE(leaf.shape, file::LeafShape::Of(path));
  const Location* location = Find(path.back()->id);
  if (location == nullptr) return leaf;
  auto& file = files_[location->file];
  if (!file) {
    const DataFile& listed = fragment_.files[location->file];
    ARROW_ASSIGN_OR_RAISE(file, file::FileReader::Open(store_, listed.name(), listed.size,
                                                       listed.fields.size(), seal_use_));
  }
  leaf.file = file;
  ARROW_ASSIGN_OR_RAISE(leaf.pages, file->Pages(location->column, fragment_.physical_rows));
  return leaf;
}

Result<FieldReader> FragmentReader::OpenField(FieldPath path) {
  FieldReader reader{.depth = path.size() - 1};
  if (path.back()->is_leaf()) {
    ARROW_ASSIGN_OR_RAISE(reader.type, At(path.front()->name, file::LeafType(path.back()->type)));
  } else {
    ARROW_ASSIGN_OR_RAISE(const auto field, At(path.front()->name, file::ToArrow(*path.back())));
    reader.type = field->type();
  }
  ARROW_RETURN_NOT_OK(ForEachLeafPath(path, [&](const FieldPath& leaf_path) {
    return OpenLeaf(leaf_path).Value(&reader.leaves.emplace_back());
  }));
  return reader;
}

}  // namespace lance_nd::table
