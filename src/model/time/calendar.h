#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The calendars of CF. An instant is a count of nanoseconds since the calendar's day 0, which is
/// the Gregorian 1970-01-01, or a model calendar's own.
namespace lance_nd::model {

__extension__ using Int128 = __int128;

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerMinute = 60 * kNanosPerSecond;
inline constexpr int64_t kNanosPerHour = 60 * kNanosPerMinute;
inline constexpr int64_t kNanosPerDay = 24 * kNanosPerHour;

enum class Calendar {
  kStandard,
  kProleptic,
  kJulian,
  kNoLeap,
  kAllLeap,
  k360Day,
  /// Twelve months of 31 days. It holds the dates of all others, in their order.
  kAnyDate,
};

/// Its days are not real days, so its dates correspond to ours only by their fields.
constexpr bool IsModelCalendar(Calendar calendar) { return calendar >= Calendar::kNoLeap; }

/// From any of its names, whatever their case, blanks and punctuation. No name is the standard one.
std::optional<Calendar> ParseCalendar(std::string_view name);
std::string_view CalendarName(Calendar calendar);

struct Date {
  int64_t year = 1970;
  int month = 1;
  int day = 1;
};

/// None if the calendar has no such date. The standard and Julian calendars have no year 0.
std::optional<int64_t> DayNumber(Calendar calendar, Date date);
Date DateOf(Calendar calendar, int64_t day_number);

/// The first day that is not before `date`.
int64_t FirstDayFrom(Calendar calendar, Date date);

struct CivilTime {
  Date date;
  /// Nanoseconds since midnight.
  int64_t time = 0;
};

CivilTime ToCivil(Calendar calendar, Int128 instant);

/// The instant with the same date and clock fields in another calendar, if it has that date.
std::optional<Int128> SameFields(Int128 instant, Calendar from, Calendar to);

/// A day that the month which it comes to lacks becomes that month's last.
Int128 AddMonths(Calendar calendar, Int128 instant, int64_t months);

std::string FormatDate(Date date);
/// ISO 8601 without a zone, with a fraction of 3, 6 or 9 digits if there is one.
std::string FormatCivil(const CivilTime& civil);

/// `divisor` is positive.
template <typename T>
constexpr T FloorDivide(T value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace lance_nd::model
