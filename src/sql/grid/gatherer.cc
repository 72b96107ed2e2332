#include "sql/grid/gatherer.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/util/bitmap_ops.h>

#include "model/values/searches.h"
#include "sql/evaluation/node.h"

namespace lance_nd::sql {
namespace {

constexpr int64_t kMaxGatheredText = 16'000'000;

/// Groups of a fixed size become vector stores.
template <typename Bits>
void Fill(Bits* out, int64_t count, Bits value) {
  constexpr int kGroup = 16;
  for (; count >= kGroup; count -= kGroup) out = std::fill_n(out, kGroup, value);
  std::fill_n(out, count, value);
}

}  // namespace

Runs PickRuns(const Runs& runs, RangeSpan points) {
  Runs picked;
  picked.reserve(points.size());
  auto run = runs.begin();
  int64_t first = 0;
  for (auto [begin, end] : points) {
    while (begin < end) {
      for (; first + run->length <= begin; ++run) first += run->length;
      const int64_t length = std::min(end, first + run->length) - begin;
      AddRun(picked, {run->start + (begin - first) * run->stride, length, run->stride});
      begin += length;
    }
  }
  return picked;
}

Status Gatherer::MoveWindow() {
  constexpr int64_t kWindowValues = int64_t{1} << 22;
  Range needed{INT64_MAX, 0};
  for (const auto [start, length, stride] : runs_) {
    if (start == Run::kAbsent) continue;
    needed = {std::min(needed.begin, start),
              std::max(needed.end, start + (length - 1) * stride + 1)};
  }
  if (needed.size() > 0 && (needed.begin < window_.begin || needed.end > window_.end)) {
    // Where the grid crosses the variable's order, each block needs about all of it.
    window_ = needed.size() > lazy_->length / 2
                  ? Range{0, lazy_->length}
                  : Range{needed.begin, std::min(needed.end + kWindowValues, lazy_->length)};
    ARROW_ASSIGN_OR_RAISE(source_, lazy_->read(window_));
  }
  for (Run& run : runs_) run.start -= run.start == Run::kAbsent ? 0 : window_.begin;
  return Status::OK();
}

Result<Datum> Gatherer::Collect(Runs runs, int64_t length) {
  runs_ = std::move(runs);
  if (lazy_ != nullptr) ARROW_RETURN_NOT_OK(MoveWindow());
  return Gather(length);
}

int64_t Gatherer::MaxPoints() const {
  const DatumView cells(source_);
  if (cells.family() != Family::kText && cells.family() != Family::kBytes) return INT64_MAX;
  const int64_t longest = source_.is_array()
                              ? model::LongestText(*source_.array(), {0, source_.length()})
                              : cells.Span(0).second;
  return std::max<int64_t>(kMaxGatheredText / std::max<int64_t>(longest, 1), 1);
}

Result<Datum> Gatherer::Gather(int64_t length) const {
  if (source_.is_scalar()) return source_;
  if (runs_.size() == 1 && runs_[0].start == Run::kAbsent) {
    return Datum(arrow::MakeNullScalar(source_.type()));
  }
  if (runs_.size() == 1 && runs_[0].stride == 1) {
    return source_.array()->Slice(runs_[0].start, length);
  }
  switch (arrow::is_primitive(source_.type()->id()) ? source_.type()->byte_width() : 0) {
    case 1:
      return Copy<uint8_t>(length);
    case 2:
      return Copy<uint16_t>(length);
    case 4:
      return Copy<uint32_t>(length);
    case 8:
      return Copy<uint64_t>(length);
    default:
      return Take(length);
  }
}

template <typename Bits>
Result<Datum> Gatherer::Copy(int64_t length) const {
  const arrow::ArrayData& source = *source_.array();
  Bytes values;
  auto* out = reinterpret_cast<Bits*>(values.Extend(length * sizeof(Bits)));
  const Bits* in = source.GetValues<Bits>(1);
  for (const auto [start, count, stride] : runs_) {
    if (stride == 0) {
      Fill(out, count, start == Run::kAbsent ? Bits{0} : in[start]);
    } else if (stride == 1) {
      std::copy_n(in + start, count, out);
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = in[start + i * stride];
    }
    out += count;
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, Validity(length));
  return arrow::ArrayData::Make(source.type, length,
                                {std::move(validity), std::move(values).ToBuffer()});
}

Result<Datum> Gatherer::Take(int64_t length) const {
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, arrow::AllocateBuffer(length * sizeof(int32_t)));
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, Validity(length));
  auto* indices = buffer->mutable_data_as<int32_t>();
  int64_t done = 0;
  for (const Run& run : runs_) {
    const auto start = static_cast<int32_t>(std::max<int64_t>(run.start, 0));
    const auto stride = static_cast<int32_t>(run.stride);
    for (int32_t i = 0; i < run.length; ++i) indices[done + i] = start + i * stride;
    done += run.length;
  }
  return CallArrow("array_take",
                   {source_, arrow::ArrayData::Make(arrow::int32(), length, {validity, buffer})});
}

Result<Gatherer::BufferPtr> Gatherer::Validity(int64_t length) const {
  const arrow::ArrayData& source = *source_.array();
  const uint8_t* in = source.GetNullCount() > 0 ? source.GetValues<uint8_t>(0, 0) : nullptr;
  if (in == nullptr && std::ranges::count(runs_, Run::kAbsent, &Run::start) == 0) return nullptr;
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, arrow::AllocateEmptyBitmap(length));
  uint8_t* out = validity->mutable_data();
  const auto is_valid = [&](int64_t i) {
    return i != Run::kAbsent && (in == nullptr || arrow::bit_util::GetBit(in, source.offset + i));
  };
  int64_t done = 0;
  for (const auto [start, count, stride] : runs_) {
    if (stride == 0 || in == nullptr) {
      arrow::bit_util::SetBitsTo(out, done, count, is_valid(start));
    } else if (stride == 1) {
      arrow::internal::CopyBitmap(in, source.offset + start, count, out, done);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        arrow::bit_util::SetBitTo(out, done + i, is_valid(start + i * stride));
      }
    }
    done += count;
  }
  return validity;
}

}  // namespace lance_nd::sql
