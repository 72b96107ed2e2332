#include "file/leaf.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "file/encodings/kernels.h"
#include "file/level_place.h"

namespace lance_nd::file {

Result<LeafShape> LeafShape::Of(std::span<const Field* const> path) {
  LeafShape shape;
  shape.layers.resize(path.size());
  uint16_t last_def = 0;
  for (size_t depth = path.size(); depth-- > 0;) {
    const bool is_list = path[depth]->is_list();
    if (!is_list && !path[depth]->is_struct() && depth + 1 < path.size()) {
      return Error(ErrorKind::kInvalidTable, "{}: the Lance type '{}' is not supported",
                   path[0]->name, path[depth]->type);
    }
    shape.layers[depth] = {is_list, static_cast<uint16_t>(last_def + 1)};
    last_def += is_list ? 2 : 1;
    if (is_list) ++shape.max_rep;
    if (shape.max_rep == 0) shape.max_slot_def = last_def;
  }
  ARROW_ASSIGN_OR_RAISE(const auto type, At(path[0]->name, LeafType(path.back()->type)));
  shape.is_bool = type->id() == arrow::Type::BOOL;
  if (arrow::is_large_binary_like(type->id())) shape.offset_width = 8;
  shape.width = arrow::is_base_binary_like(type->id()) ? 0 : std::max(type->byte_width(), 1);
  if (type->id() == arrow::Type::FIXED_SIZE_LIST) {
    shape.list_size = static_cast<const arrow::FixedSizeListType&>(*type).list_size();
    shape.width =
        (shape.list_size + 7) / 8 + shape.list_size * type->field(0)->type()->byte_width();
  }
  return shape;
}

void Values::Append(const Values& source, Range range) {
  if (range.size() == 0) return;
  if (width_ != 0) {
    data_.Append(source.bytes(range));
    return;
  }
  if (const Range flags{range.begin, std::min(range.end, source.flags_)}; flags.size() > 0) {
    EndNextValues(flags.size(), 1);
    data_.Append(source.bytes(flags));
    range.begin = flags.end;
    if (range.size() == 0) return;
  }
  if (range.begin == source.flags_) Append(source[range.begin++]);  // Its offset is not stored.
  AppendVariable(source.data_.data(), source.ends_.as<int64_t>() + range.begin - source.flags_ - 1,
                 range.size());
}

template <typename Offset>
void Values::CopyEnds(Range range, Offset* out) const {
  const int64_t flags = std::clamp<int64_t>(flags_ - range.begin, 0, range.size());
  CountUp(static_cast<Offset>(range.begin + 1), 1, std::span(out, flags));
  if (flags == range.size()) return;
  const std::span ends(ends_.as<int64_t>() + range.begin + flags - flags_, range.size() - flags);
  if constexpr (sizeof(Offset) < sizeof(int64_t)) {
    NarrowAll(ends, out + flags);
  } else {
    std::ranges::copy(ends, out + flags);
  }
}

template void Values::CopyEnds(Range, int32_t*) const;
template void Values::CopyEnds(Range, int64_t*) const;

void Values::Reserve(int64_t count) {
  data_.Reserve(count * std::max(width_, 1));
  reserved_ends_ = count;
}

int64_t* Values::ExtendEnds(int64_t count) {
  if (reserved_ends_ > flags_) ends_.Reserve((reserved_ends_ - flags_) * sizeof(int64_t));
  return reinterpret_cast<int64_t*>(ends_.Extend(count * sizeof(int64_t)));
}

bool Values::has_single_bytes() const {
  int64_t index = 0;
  while (index < count() && offset(index + 1) == index + 1) ++index;
  return index == count();
}

void Values::EndNextValues(int64_t count, int64_t size) {
  if (size == 1 && ends_.empty()) {
    flags_ += count;
    return;
  }
  CountUp(static_cast<int64_t>(data_.size()) + size, size, std::span(ExtendEnds(count), count));
}

template <typename Index>
void Values::AppendPicked(const Values& source, std::span<const Index> indices) {
  const uint8_t* bytes = source.data_.data();
  if constexpr (sizeof(Index) == 1) {
    if (source.count() <= std::ssize(indices) && source.has_single_bytes()) {
      EndNextValues(std::ssize(indices), 1);
      return LookUpBytes(source.data_.span(), indices, data_.Extend(indices.size()));
    }
  }
  const auto place_of = [flags = source.flags_, ends = source.ends_.as<int64_t>()](int64_t index) {
    if (index < flags) return Range{index, index + 1};
    return Range{index == flags ? flags : ends[index - flags - 1], ends[index - flags]};
  };
  int64_t* ends = ExtendEnds(std::ssize(indices));
  const auto first = static_cast<int64_t>(data_.size());
  int64_t end = first;
  for (const Index index : indices) *ends++ = end += place_of(index).size();
  if (end == first) return;
  // A copy of a fixed size needs no call, and the next value overwrites what is too much.
  constexpr int64_t kShort = 32;
  uint8_t* target = data_.Extend(end - first);
  const uint8_t* const target_end = target + (end - first);
  Bytes padded;
  const bool is_padded = source.data_.size() < indices.size();
  if (is_padded) {
    padded.Append(source.data_.span());
    padded.AppendZeros(kShort);
    bytes = padded.data();
  }
  for (const Index index : indices) {
    const Range place = place_of(index);
    if (is_padded && place.size() <= kShort && target_end - target >= kShort) {
      std::memcpy(target, bytes + place.begin, kShort);
    } else {
      std::copy_n(bytes + place.begin, place.size(), target);
    }
    target += place.size();
  }
}

template void Values::AppendPicked(const Values&, std::span<const uint8_t>);
template void Values::AppendPicked(const Values&, std::span<const uint16_t>);
template void Values::AppendPicked(const Values&, std::span<const uint32_t>);
template void Values::AppendPicked(const Values&, std::span<const uint64_t>);

void Values::AppendRepeated(ByteSpan value, int64_t times) {
  if (width_ == 0) EndNextValues(times, std::ssize(value));
  const size_t total = value.size() * times;
  if (total == 0) return;
  uint8_t* target = data_.Extend(total);
  std::memcpy(target, value.data(), value.size());
  for (size_t done = value.size(); done < total; done *= 2) {
    std::memcpy(target + done, target, std::min(done, total - done));
  }
}

void LeafData::Append(const LeafData& source) {
  for (const Run& run : source.runs) AppendRun(runs, run.rep, run.def, run.count);
  values.Append(source.values, {0, source.values.count()});
  rows += source.rows;
}

void LeafData::Append(const LeafShape& shape, const LeafData& source, RangeSpan wanted_rows) {
  for (const Range& range : AppendLevelsOfRows(shape, source.runs, wanted_rows, *this))
    values.Append(source.values, range);
}

Ranges RowsPresentAt(const LeafShape& shape, const LeafData& data, size_t depth) {
  const LeafShape::Layer& layer = shape.layers[depth];
  Ranges present;
  int64_t row = 0;
  for (const Run& run : data.runs) {
    if (run.rep != shape.max_rep) continue;
    if (layer.IsValid(run.def)) Extend(present, {row, row + run.count});
    row += run.count;
  }
  return present;
}

}  // namespace lance_nd::file
