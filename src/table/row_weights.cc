#include "table/row_weights.h"

#include <algorithm>
#include <cmath>

namespace lance_nd::table {
namespace {

double DecodedBytes(const file::StoredPage& page, const file::LeafShape& shape) {
  constexpr int kGuessedTextBytes = 24;
  const bool is_ours = page.decoded_bytes > 0;
  if (is_ours && shape.max_rep == 0) return static_cast<double>(page.decoded_bytes);
  const file::PageExtent extent = file::PageExtent::Of(page.layout);
  const auto slots = static_cast<double>(extent.slots);
  // A null in a list takes no room in a page, but a whole slot in an array.
  const int slot_bytes = shape.width > 0 ? shape.width
                         : is_ours       ? shape.offset_width
                                         : kGuessedTextBytes;
  if (is_ours) return std::max(static_cast<double>(page.decoded_bytes), slots * slot_bytes);
  if (extent.is_constant && page.buffers.size() % 2 == 1) {
    const auto times = static_cast<double>(std::max(extent.slots, page.rows.size()));
    return times * static_cast<double>(page.buffers[0].size());
  }
  return std::max(static_cast<double>(page.stored_bytes()), slots * slot_bytes);
}

}  // namespace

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

template <typename Visit>
void RowWeights::ForEachStretch(const Visit& visit) const {
  int64_t begin = 0;
  double weight = 0;
  for (const auto& [end, step] : steps_) {
    if (begin < end) visit(Range{begin, end}, std::max(weight, 0.0));
    begin = end;
    weight += step;
  }
}

std::vector<double> RowWeights::PerRow() const {
  std::vector<double> weights;
  weights.reserve(steps_.rbegin()->first);
  ForEachStretch([&](Range rows, double each) { weights.resize(rows.end, each); });
  return weights;
}

std::vector<RowWeights::Batch> RowWeights::WeighedBatches(RangeSpan rows, int64_t max_rows,
                                                          int64_t max_bytes) const {
  const auto full = static_cast<double>(max_bytes);
  std::vector<Batch> batches;
  int64_t rows_left = 0;
  ForEachStretch([&](Range stretch, double each) {
    for (Range rest : Clip(rows, stretch)) {
      while (rest.size() > 0) {
        if (rows_left == 0 || batches.back().bytes >= full || each >= full) {
          batches.emplace_back();
          rows_left = std::max<int64_t>(max_rows, 1);
        }
        Batch& batch = batches.back();
        int64_t count = std::min(rest.size(), rows_left);
        if (const double room = full - batch.bytes; each * static_cast<double>(count) >= room) {
          count = each >= room ? 1 : std::min<int64_t>(count, std::llround(std::ceil(room / each)));
        }
        Extend(batch.rows, {rest.begin, rest.begin + count});
        batch.bytes += each * static_cast<double>(count);
        rest.begin += count;
        rows_left -= count;
      }
    }
  });
  return batches;
}

std::vector<Ranges> RowWeights::Batches(RangeSpan rows, int64_t max_rows, int64_t max_bytes) const {
  std::vector<Ranges> batches;
  for (Batch& batch : WeighedBatches(rows, max_rows, max_bytes)) {
    batches.push_back(std::move(batch.rows));
  }
  return batches;
}

}  // namespace lance_nd::table
