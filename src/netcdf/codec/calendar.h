#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lance_nd::netcdf {

__extension__ using Int128 = __int128;

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

enum class Calendar { kStandard, kProleptic, kJulian, kNoLeap, kAllLeap, k360Day };

/// Its days are not real days, so its dates correspond to ours only by their fields.
constexpr bool IsModelCalendar(Calendar calendar) { return calendar >= Calendar::kNoLeap; }

/// From any of its CF names, in any case.
std::optional<Calendar> ParseCalendar(std::string_view name);
std::string_view CalendarName(Calendar calendar);

struct Date {
  int64_t year = 1970;
  int month = 1;
  int day = 1;
};

/// Days from 1970-01-01: the Gregorian one, or a model calendar's own. None if the calendar has no
/// such date. The standard and Julian calendars have no year 0.
std::optional<int64_t> DayNumber(Calendar calendar, Date date);

/// The time with the same date and clock fields in another calendar, if it has that date. Both are
/// model calendars or `kProleptic`.
std::optional<Int128> SameFields(Int128 nanos, Calendar from, Calendar to);

template <typename T>
constexpr T FloorDivide(T value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace lance_nd::netcdf
