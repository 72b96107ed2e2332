#include "write/stats/stats.h"

#include <array>
#include <limits>
#include <optional>
#include <tuple>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/float16.h>

#include "file/encodings/kernels.h"

namespace lance_nd::write {
namespace {

using arrow::Type;
using file::Values;

template <typename T>
struct Bounds {
  T min = std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity()
                                               : std::numeric_limits<T>::max();
  T max = std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                               : std::numeric_limits<T>::lowest();

  // Every comparison with NaN is false, which leaves it out.
  void Add(T value) {
    min = value < min ? value : min;
    max = value > max ? value : max;
  }

  // False if nothing counted.
  bool Finish() {
    if constexpr (std::is_floating_point_v<T>) {
      // Lance orders -0.0 before 0.0, and a bound must cover both.
      if (min == 0) min = -T{0};
      if (max == 0) max = T{0};
    }
    return min <= max;
  }
};

template <typename T>
bool AppendBounds(ByteSpan bytes, Values& min, Values& max) {
  const std::span numbers(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T));
  Bounds<T> bounds;
  size_t i = 0;
  constexpr size_t kLanes = 64 / sizeof(T);  // A fixed count, so that the compiler vectorises.
  if constexpr (std::is_floating_point_v<T>) {
    std::tie(bounds.min, bounds.max) = file::Extent(numbers);
    i = numbers.size();
  } else if (numbers.size() >= 4 * kLanes) {
    std::array<T, kLanes> low;
    std::array<T, kLanes> high;
    low.fill(bounds.min);
    high.fill(bounds.max);
    for (; i + kLanes <= numbers.size(); i += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const T value = numbers[i + lane];
        low[lane] = value < low[lane] ? value : low[lane];
        high[lane] = value > high[lane] ? value : high[lane];
      }
    }
    bounds = {std::ranges::min(low), std::ranges::max(high)};
  }
  for (; i < numbers.size(); ++i) bounds.Add(numbers[i]);
  if (!bounds.Finish()) return false;
  min.data().Put(bounds.min);
  max.data().Put(bounds.max);
  return true;
}

bool AppendHalfFloatBounds(ByteSpan bytes, Values& min, Values& max) {
  using arrow::util::Float16;
  Bounds<float> bounds;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    bounds.Add(Float16::FromBits(Load<uint16_t>(&bytes[at])).ToFloat());
  }
  if (!bounds.Finish()) return false;
  min.data().Put(Float16::FromFloat(bounds.min).bits());
  max.data().Put(Float16::FromFloat(bounds.max).bits());
  return true;
}

bool AppendTextBounds(const Values& values, Range range, Values& min, Values& max) {
  if (range.size() == 0) return false;
  // Most of these texts are flags of one character, for which a call to memcmp is the whole cost.
  const auto less = [](ByteSpan a, ByteSpan b) {
    return a.size() == 1 && b.size() == 1 ? a[0] < b[0] : AsText(a) < AsText(b);
  };
  ByteSpan low = values[range.begin];
  ByteSpan high = low;
  for (int64_t i = range.begin + 1; i < range.end; ++i) {
    const ByteSpan value = values[i];
    if (less(value, low)) low = value;
    if (less(high, value)) high = value;
  }
  min.Append(low);
  max.Append(high);
  return true;
}

bool AppendAnyBounds(Type::type type, const Values& values, Range range, Values& min, Values& max) {
  if (values.width() == 0) return AppendTextBounds(values, range, min, max);
  const ByteSpan bytes = values.bytes(range);
  if (type == Type::HALF_FLOAT) return AppendHalfFloatBounds(bytes, min, max);
  if (type == Type::FLOAT) return AppendBounds<float>(bytes, min, max);
  if (type == Type::DOUBLE) return AppendBounds<double>(bytes, min, max);
  const bool is_unsigned = arrow::is_unsigned_integer(type);
  switch (values.width()) {
    case 1:
      return (is_unsigned ? AppendBounds<uint8_t> : AppendBounds<int8_t>)(bytes, min, max);
    case 2:
      return (is_unsigned ? AppendBounds<uint16_t> : AppendBounds<int16_t>)(bytes, min, max);
    case 4:
      return (is_unsigned ? AppendBounds<uint32_t> : AppendBounds<int32_t>)(bytes, min, max);
    default:
      return (is_unsigned ? AppendBounds<uint64_t> : AppendBounds<int64_t>)(bytes, min, max);
  }
}

}  // namespace

bool TypeHasStats(const arrow::DataType& type) {
  return arrow::is_numeric(type.id()) || arrow::is_string(type.id()) ||
         arrow::is_temporal(type.id()) || type.id() == Type::DURATION;
}

void StatsColumns::AppendRow(const arrow::DataType& type, const Values& values, Range range) const {
  const bool counted =
      AppendAnyBounds(type.id(), values, range, min->pending().values, max->pending().values);
  for (auto* column : {min, max}) column->pending().AppendRows(column->shape(), counted ? 0 : 1, 1);
}

void StatsColumns::AppendAbsent(int64_t rows) const {
  for (auto* column : {min, max}) {
    column->pending().AppendRows(column->shape(), column->shape().absent_def(), rows);
  }
}

void StatsColumns::AppendRows(const arrow::DataType& type, const file::LeafShape& shape,
                              const file::LeafData& values) const {
  std::optional<Range> row;
  int64_t next = 0;
  const auto end_row = [&] {
    if (row) AppendRow(type, values.values, {row->begin, next});
    row.reset();
  };
  for (const file::Run& run : values.runs) {
    if (run.def == shape.absent_def()) {
      end_row();
      AppendAbsent(run.count);
    } else if (run.rep == shape.max_rep) {
      for (uint32_t i = 0; i < run.count; ++i) {
        end_row();
        row = Range{next, next};
        if (run.def == 0) ++next;
      }
    } else if (run.def == 0) {
      next += run.count;
    }
  }
  end_row();
}

}  // namespace lance_nd::write
