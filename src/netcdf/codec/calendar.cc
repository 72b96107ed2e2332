#include "netcdf/codec/calendar.h"

#include <string>
#include <tuple>
#include <utility>

#include <arrow/util/string.h>

namespace lance_nd::netcdf {
namespace {

constexpr std::pair<std::string_view, Calendar> kNames[] = {
    {"standard", Calendar::kStandard},
    {"gregorian", Calendar::kStandard},
    {"proleptic_gregorian", Calendar::kProleptic},
    {"julian", Calendar::kJulian},
    {"noleap", Calendar::kNoLeap},
    {"365_day", Calendar::kNoLeap},
    {"all_leap", Calendar::kAllLeap},
    {"366_day", Calendar::kAllLeap},
    {"360_day", Calendar::k360Day}};

// Below, years are astronomical (1 BC is 0) and the calendar is not the mixed standard one.

/// The day number of 1 January.
int64_t StartOfYear(Calendar calendar, int64_t year) {
  const int64_t past = year - 1;
  switch (calendar) {
    case Calendar::k360Day:
      return (year - 1970) * 360;
    case Calendar::kNoLeap:
      return (year - 1970) * 365;
    case Calendar::kAllLeap:
      return (year - 1970) * 366;
    case Calendar::kJulian:
      return past * 365 + FloorDivide(past, 4) - 719'164;
    default:
      return past * 365 + FloorDivide(past, 4) - FloorDivide(past, 100) + FloorDivide(past, 400) -
             719'162;
  }
}

int64_t DaysInYear(Calendar calendar, int64_t year) {
  return StartOfYear(calendar, year + 1) - StartOfYear(calendar, year);
}

/// For months 1 to 13.
int DaysBeforeMonth(int64_t days_in_year, int month) {
  constexpr int kCommonYear[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  if (days_in_year == 360) return (month - 1) * 30;
  return kCommonYear[month - 1] + (days_in_year == 366 && month > 2 ? 1 : 0);
}

Date DateOf(Calendar calendar, int64_t day_number) {
  const int64_t days_in_400_years = StartOfYear(calendar, 2370) - StartOfYear(calendar, 1970);
  Date date{.year = 1970 + FloorDivide(day_number * 400, days_in_400_years)};
  while (StartOfYear(calendar, date.year) > day_number) --date.year;
  while (StartOfYear(calendar, date.year + 1) <= day_number) ++date.year;
  const int64_t day_of_year = day_number - StartOfYear(calendar, date.year);
  const int64_t days_in_year = DaysInYear(calendar, date.year);
  while (DaysBeforeMonth(days_in_year, date.month + 1) <= day_of_year) ++date.month;
  date.day = static_cast<int>(day_of_year - DaysBeforeMonth(days_in_year, date.month) + 1);
  return date;
}

}  // namespace

std::optional<Calendar> ParseCalendar(std::string_view name) {
  const std::string lower = arrow::internal::AsciiToLower(name);
  for (const auto& [known, calendar] : kNames) {
    if (known == lower) return calendar;
  }
  return std::nullopt;
}

std::string_view CalendarName(Calendar calendar) {
  for (const auto& [name, known] : kNames) {
    if (known == calendar) return name;
  }
  return {};
}

std::optional<int64_t> DayNumber(Calendar calendar, Date date) {
  if (calendar == Calendar::kStandard) {
    const std::tuple fields(date.year, date.month, date.day);
    calendar = fields <= std::tuple(1582, 10, 4) ? Calendar::kJulian : Calendar::kProleptic;
    if (calendar == Calendar::kProleptic && fields < std::tuple(1582, 10, 15)) return std::nullopt;
  }
  if (calendar == Calendar::kJulian) {
    if (date.year == 0) return std::nullopt;
    if (date.year < 0) ++date.year;
  }
  if (date.month < 1 || date.month > 12 || date.day < 1) return std::nullopt;
  const int64_t days_in_year = DaysInYear(calendar, date.year);
  const int day_of_year = DaysBeforeMonth(days_in_year, date.month) + date.day - 1;
  if (day_of_year >= DaysBeforeMonth(days_in_year, date.month + 1)) return std::nullopt;
  return StartOfYear(calendar, date.year) + day_of_year;
}

std::optional<Int128> SameFields(Int128 nanos, Calendar from, Calendar to) {
  if (from == to) return nanos;
  const auto day = static_cast<int64_t>(FloorDivide(nanos, kNanosPerDay));
  const std::optional<int64_t> twin = DayNumber(to, DateOf(from, day));
  if (!twin) return std::nullopt;
  return nanos + Int128{*twin - day} * kNanosPerDay;
}

}  // namespace lance_nd::netcdf
