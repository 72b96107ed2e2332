#include "model/time/calendar.h"

#include <cctype>
#include <chrono>
#include <tuple>
#include <utility>

#include <arrow/util/string.h>
#include <fmt/core.h>

namespace lance_nd::model {
namespace {

constexpr int64_t kFirstGregorianDay = -141'427;  // 1582-10-15

/// The standard library's dates are faster than ours, but end some 32,000 years from now.
constexpr int64_t kDaysOfChrono = 10'000'000;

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
    case Calendar::kAnyDate:
      return (year - 1970) * 372;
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
  if (days_in_year % 12 == 0) return (month - 1) * static_cast<int>(days_in_year / 12);
  return kCommonYear[month - 1] + (days_in_year == 366 && month > 2 ? 1 : 0);
}

}  // namespace

std::optional<Calendar> ParseCalendar(std::string_view name) {
  using enum Calendar;
  constexpr std::pair<std::string_view, Calendar> kNames[] = {
      {"", kStandard},          {"standard", kStandard},
      {"gregorian", kStandard}, {"julian", kJulian},
      {"noleap", kNoLeap},      {"365", kNoLeap},
      {"allleap", kAllLeap},    {"366", kAllLeap},
      {"360", k360Day},         {"prolepticgregorian", kProleptic},
      {"iso8601", kProleptic}};
  std::string plain = arrow::internal::AsciiToLower(name);
  std::erase_if(plain, [](unsigned char c) { return std::isspace(c) || c == '_' || c == '-'; });
  if (plain.starts_with('3') && plain.ends_with("days")) plain.pop_back();
  if (plain.starts_with('3') && plain.ends_with("day")) plain.resize(plain.size() - 3);
  for (const auto& [known, calendar] : kNames) {
    if (known == plain) return calendar;
  }
  return std::nullopt;
}

std::string_view CalendarName(Calendar calendar) {
  constexpr std::string_view kNames[] = {
      "standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day", "any_date"};
  return kNames[static_cast<int>(calendar)];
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

Date DateOf(Calendar calendar, int64_t day_number) {
  if (calendar == Calendar::kStandard) {
    calendar = day_number < kFirstGregorianDay ? Calendar::kJulian : Calendar::kProleptic;
  }
  if (calendar == Calendar::kProleptic && std::abs(day_number) < kDaysOfChrono) {
    const std::chrono::year_month_day civil(std::chrono::sys_days{std::chrono::days(day_number)});
    return {static_cast<int>(civil.year()), static_cast<int>(static_cast<unsigned>(civil.month())),
            static_cast<int>(static_cast<unsigned>(civil.day()))};
  }
  const int64_t days_in_400_years = StartOfYear(calendar, 2370) - StartOfYear(calendar, 1970);
  Date date{.year = 1970 + FloorDivide(day_number * 400, days_in_400_years)};
  while (StartOfYear(calendar, date.year) > day_number) --date.year;
  while (StartOfYear(calendar, date.year + 1) <= day_number) ++date.year;
  const int64_t day_of_year = day_number - StartOfYear(calendar, date.year);
  const int64_t days_in_year = DaysInYear(calendar, date.year);
  constexpr int kLongestMonth = 31;
  date.month = static_cast<int>(day_of_year / kLongestMonth) + 1;
  while (DaysBeforeMonth(days_in_year, date.month + 1) <= day_of_year) ++date.month;
  date.day = static_cast<int>(day_of_year - DaysBeforeMonth(days_in_year, date.month) + 1);
  if (calendar == Calendar::kJulian && date.year <= 0) --date.year;
  return date;
}

int64_t FirstDayFrom(Calendar calendar, Date date) {
  for (;; date = DateOf(Calendar::kAnyDate, *DayNumber(Calendar::kAnyDate, date) + 1)) {
    if (const auto day = DayNumber(calendar, date)) return *day;
  }
}

CivilTime ToCivil(Calendar calendar, Int128 instant) {
  // A division of 128 bits is slow.
  const auto narrow = static_cast<int64_t>(instant);
  const Int128 day =
      narrow == instant ? FloorDivide(narrow, kNanosPerDay) : FloorDivide(instant, kNanosPerDay);
  return {DateOf(calendar, static_cast<int64_t>(day)),
          static_cast<int64_t>(instant - day * kNanosPerDay)};
}

std::optional<Int128> SameFields(Int128 instant, Calendar from, Calendar to) {
  if (from == to) return instant;
  const auto [date, time] = ToCivil(from, instant);
  const std::optional<int64_t> twin = DayNumber(to, date);
  if (!twin) return std::nullopt;
  return Int128{*twin} * kNanosPerDay + time;
}

Int128 AddMonths(Calendar calendar, Int128 instant, int64_t months) {
  auto [date, time] = ToCivil(calendar, instant);
  const int64_t month = date.year * 12 + date.month - 1 + months;
  date.year = FloorDivide(month, 12);
  date.month = static_cast<int>(month - date.year * 12 + 1);
  const int64_t day = FirstDayFrom(calendar, date) - (DayNumber(calendar, date) ? 0 : 1);
  return Int128{day} * kNanosPerDay + time;
}

std::string FormatDate(Date date) {
  const std::string_view sign = date.year < 0 ? "-" : date.year > 9999 ? "+" : "";
  return fmt::format("{}{:04}-{:02}-{:02}", sign, std::abs(date.year), date.month, date.day);
}

std::string FormatCivil(const CivilTime& civil) {
  const int64_t time = civil.time;
  std::string fraction = fmt::format("{:09}", time % kNanosPerSecond);
  while (fraction.ends_with("000")) fraction.resize(fraction.size() - 3);
  return fmt::format("{}T{:02}:{:02}:{:02}{}{}", FormatDate(civil.date), time / kNanosPerHour,
                     time / kNanosPerMinute % 60, time / kNanosPerSecond % 60,
                     fraction.empty() ? "" : ".", fraction);
}

}  // namespace lance_nd::model
