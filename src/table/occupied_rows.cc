#include "table/occupied_rows.h"

#include <algorithm>

namespace lance_nd::table {
namespace {

bool HasFewValues(const file::StoredPage& page) {
  constexpr int64_t kMostBytes = 16 << 10;
  return std::max(page.decoded_bytes, page.stored_bytes()) <= kMostBytes;
}

Ranges OccupiedIn(const LeafReader& leaf, const file::StoredPage& page, size_t depth,
                  const Prefetch& prefetch) {
  if (!HasFewValues(page)) return {page.rows};
  const auto data = leaf.Read({&page.rows, 1}, &prefetch);
  if (!data.ok()) return {page.rows};
  return Shift(file::RowsPresentAt(leaf.shape, *data, depth), page.rows.begin);
}

}  // namespace

bool MayBeSparse(const Fragment& fragment) {
  constexpr int64_t kFewRows = 256;
  constexpr size_t kFewLeaves = 2048;
  size_t leaves = 0;
  for (const DataFile& file : fragment.files) leaves += file.fields.size();
  return fragment.physical_rows > kFewRows && leaves > kFewLeaves;
}

Result<std::vector<Range>> FindOccupiedRows(std::span<const NestedField> fields) {
  Prefetch prefetch;
  for (const auto& [field, depth] : fields) {
    for (const LeafReader& leaf : field->leaves) {
      for (const file::StoredPage& page : leaf.pages) {
        if (HasFewValues(page)) prefetch.Add(leaf, {&page.rows, 1});
      }
    }
  }
  ARROW_RETURN_NOT_OK(prefetch.Fetch());
  std::vector<Range> stretches;
  stretches.reserve(fields.size());
  for (const auto& [field, depth] : fields) {
    Range stretch{INT64_MAX, 0};
    for (const LeafReader& leaf : field->leaves) {
      for (const file::StoredPage& page : leaf.pages) {
        const Ranges rows = OccupiedIn(leaf, page, depth, prefetch);
        if (rows.empty()) continue;
        stretch = {std::min(stretch.begin, rows.front().begin),
                   std::max(stretch.end, rows.back().end)};
      }
    }
    stretches.push_back(stretch.end > 0 ? stretch : Range());
  }
  return stretches;
}

}  // namespace lance_nd::table
