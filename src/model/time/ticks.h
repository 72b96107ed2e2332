#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include <arrow/array/array_base.h>

#include "base/errors.h"
#include "model/time/time_units.h"
#include "model/values/numbers.h"

/// From the numbers of a file to ticks, which count a unit of time.
namespace lance_nd::model {

/// NumPy's "not a time", which marks missing integers until they become nulls.
inline constexpr int64_t kNotATime = std::numeric_limits<int64_t>::min();

/// None if the result is out of range.
using Ticks = std::optional<int64_t>;

inline Ticks Narrow(Int128 ticks) {
  if (ticks <= kNotATime || ticks > std::numeric_limits<int64_t>::max()) return std::nullopt;
  return static_cast<int64_t>(ticks);
}

template <typename T>
Ticks Truncate(T number) {
  if constexpr (std::is_integral_v<T>) {
    return Narrow(number);
  } else {
    return std::abs(number) < 0x1p63 ? Ticks(static_cast<int64_t>(number)) : std::nullopt;
  }
}

/// Integers multiply exactly and floats in double precision, as in NumPy.
template <typename T>
Ticks Multiply(T number, int64_t factor) {
  if constexpr (std::is_integral_v<T>) {
    return Narrow(Int128{number} * factor);
  } else {
    return Truncate(static_cast<double>(number) * static_cast<double>(factor));
  }
}

/// Fills `out` with `convert(number)`, or `kNotATime` for what is missing. False as soon as one is
/// out of range.
template <typename Convert>
bool ConvertEach(const arrow::Array& numbers, int64_t* out, const Convert& convert) {
  bool fits = true;
  const bool has_nulls = numbers.null_count() > 0;
  const bool has_numbers = VisitNumbers(numbers, [&](const auto& number_at) {
    for (int64_t i = 0; fits && i < numbers.length(); ++i) {
      const auto number = number_at(i);
      bool is_missing = (has_nulls && numbers.IsNull(i)) || std::isnan(number);
      if constexpr (std::is_same_v<decltype(number), const int64_t>) {
        is_missing = is_missing || number == kNotATime;
      }
      const Ticks ticks = is_missing ? kNotATime : convert(number);
      fits = ticks.has_value();
      out[i] = ticks.value_or(0);
    }
  });
  return has_numbers && fits;
}

/// Fills `out` with instants of the units' calendar, and says what they count: nanoseconds where
/// xarray gives `datetime64`, else microseconds. None if a time is out of range.
std::optional<arrow::TimeUnit::type> DecodeTicks(const arrow::Array& numbers,
                                                 const TimeUnits& units, int64_t* out);

/// The nearest microsecond. A float that counts days is off by up to one, so as in cftime, less
/// than that beside a whole second is noise.
int64_t NanosToMicros(int64_t nanos);

/// An array of a 64-bit type, with nulls for `kNotATime`.
Result<std::shared_ptr<arrow::ArrayData>> WithNulls(TypePtr type,
                                                    std::shared_ptr<arrow::Buffer> ticks);

}  // namespace lance_nd::model
