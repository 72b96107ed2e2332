#include "table/fragment_reader.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "base/tasks.h"
#include "file/arrow_bridge.h"

namespace lance_nd::table {
namespace {

double DecodedBytes(const file::StoredPage& page, const file::LeafShape& shape) {
  if (page.decoded_bytes > 0) return static_cast<double>(page.decoded_bytes);
  // Another writer's page: judge by its slots, or by its size where that says more.
  constexpr int kGuessedTextBytes = 24;
  const auto layout = file::PageLayout::Parse(page.layout);
  const int64_t slots = layout.ok() ? layout->slots : 0;
  return std::max(static_cast<double>(page.stored_bytes()),
                  static_cast<double>(slots) * (shape.width > 0 ? shape.width : kGuessedTextBytes));
}

}  // namespace

Result<file::LeafData> LeafReader::Read(RangeSpan rows, const Prefetch* prefetch) const {
  file::LeafData data(shape);
  // Room for whole pages up front, so that long rows are decoded in place and never moved.
  size_t whole_page_bytes = 0;
  for (auto page = rows.empty() ? pages.end() : file::PageOfRow(pages, rows.front().begin);
       page != pages.end() && page->rows.end <= rows.back().end; ++page) {
    if (page->rows.size() == 1 && Contains(rows, page->rows.begin)) {
      whole_page_bytes += page->decoded_bytes;
    }
  }
  constexpr size_t kLargestGuess = size_t{1} << 32;
  if (shape.width > 0) data.values.data().Reserve(std::min(whole_page_bytes, kLargestGuess));
  ARROW_RETURN_NOT_OK(
      file->ReadRows(pages, shape, rows, data, prefetch ? prefetch->Of(*file) : nullptr));
  return data;
}

Result<std::shared_ptr<arrow::Array>> FieldReader::Read(RangeSpan rows,
                                                        const Prefetch* prefetch) const {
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
    ARROW_ASSIGN_OR_RAISE(file::LeafData read, leaf.Read(rows, prefetch));
    slots.back().data = &data.emplace_back(std::move(read));
  }
  ARROW_ASSIGN_OR_RAISE(const auto array, file::Assemble(type, depth, Count(rows), slots));
  return arrow::MakeArray(array);
}

void Prefetch::Add(const LeafReader& leaf, RangeSpan rows) {
  if (!leaf.file || !leaf.file->is_remote()) return;
  auto part = std::ranges::find(parts_, leaf.file.get(), &Part::file);
  if (part == parts_.end()) part = parts_.insert(part, Part{leaf.file.get()});
  leaf.file->AddBytesToFetch(leaf.pages, rows, part->wanted);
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

void RowWeights::Add(Range rows, double bytes) {
  if (rows.size() == 0) return;
  const double each = bytes / static_cast<double>(rows.size());
  steps_[rows.begin] += each;
  steps_[rows.end] -= each;
}

void RowWeights::AddDecoded(const LeafReader& leaf) {
  for (const file::StoredPage& page : leaf.pages) Add(page.rows, DecodedBytes(page, leaf.shape));
}

void RowWeights::AddDecoded(const FieldReader& field) {
  for (const LeafReader& leaf : field.leaves) AddDecoded(leaf);
}

std::vector<double> RowWeights::PerRow() const {
  std::vector<double> weights(steps_.size() - 1);
  std::partial_sum(steps_.begin(), steps_.end() - 1, weights.begin());
  return weights;
}

std::vector<Ranges> RowWeights::Batches(RangeSpan rows, int64_t max_rows, int64_t max_bytes) const {
  const std::vector<double> weights = PerRow();
  std::vector<Ranges> batches;
  int64_t count = 0;
  double bytes = 0;
  for (const Range& range : rows) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      if (batches.empty() || count >= max_rows || bytes >= static_cast<double>(max_bytes)) {
        batches.emplace_back();
        count = 0;
        bytes = 0;
      }
      Extend(batches.back(), {row, row + 1});
      ++count;
      bytes += weights[row];
    }
  }
  return batches;
}

}  // namespace lance_nd::table
