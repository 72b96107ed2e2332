#include "netcdf/codec/time_units.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include <arrow/util/string.h>

namespace lance_nd::netcdf {
namespace {

constexpr int64_t kMinute = 60 * kNanosPerSecond;
constexpr int64_t kHour = 60 * kMinute;

using Unit = std::pair<std::string_view, int64_t>;
constexpr Unit kUnits[] = {{"days", kNanosPerDay},      {"hours", kHour},
                           {"minutes", kMinute},        {"seconds", kNanosPerSecond},
                           {"milliseconds", 1'000'000}, {"microseconds", 1'000},
                           {"nanoseconds", 1}};

/// Those that only cftime knows.
std::optional<int64_t> ParseOtherUnit(std::string_view unit, Calendar calendar) {
  constexpr Unit kShortUnits[] = {{"d", kNanosPerDay},
                                  {"h", kHour},
                                  {"hr", kHour},
                                  {"hrs", kHour},
                                  {"min", kMinute},
                                  {"mins", kMinute},
                                  {"s", kNanosPerSecond},
                                  {"sec", kNanosPerSecond},
                                  {"secs", kNanosPerSecond},
                                  {"ms", 1'000'000},
                                  {"msec", 1'000'000},
                                  {"msecs", 1'000'000},
                                  {"millisec", 1'000'000},
                                  {"millisecs", 1'000'000},
                                  {"microsec", 1'000},
                                  {"microsecs", 1'000}};
  for (const auto& [name, nanos] : kShortUnits) {
    if (name == unit) return nanos;
  }
  if (unit.ends_with('s')) unit.remove_suffix(1);
  if (calendar == Calendar::k360Day && unit == "month") return 30 * kNanosPerDay;
  if (calendar == Calendar::kNoLeap && unit == "common_year") return 365 * kNanosPerDay;
  return std::nullopt;
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Reads the lowercase text after "since".
class ReferenceParser {
 public:
  explicit ReferenceParser(std::string_view text) : rest_(text) {}

  bool Parse() { return ParseDate() && ParseClock() && ParseZone() && rest_.empty(); }

  Date date;
  int64_t nanos_of_day = 0;
  bool pandas_reads = true;
  bool cftime_reads = true;

 private:
  struct Number {
    int value = 0;
    int digits = 0;
  };

  bool Skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  int SkipSpaces() {
    int count = 0;
    while (Skip(" ")) ++count;
    return count;
  }

  bool AtDigit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  Number TakeNumber(int max_digits) {
    Number number;
    for (; number.digits < max_digits && AtDigit(); ++number.digits) {
      number.value = number.value * 10 + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return number;
  }

  std::optional<int> TakeMonthName() {
    constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                            "may",       "june",     "july",     "august",
                                            "september", "october",  "november", "december"};
    for (int month = 0; month < 12; ++month) {
      if (Skip(kMonths[month]) || Skip(kMonths[month].substr(0, 3))) return month + 1;
    }
    return std::nullopt;
  }

  bool ParseDate() {
    const bool negative = Skip("-");
    const Number first = TakeNumber(8);
    if (first.digits == 0) return false;
    date.year = negative ? -first.value : first.value;
    if (rest_.empty() && first.digits == 4) {
      cftime_reads = false;
      return true;
    }
    if (first.digits == 8) {
      date = {first.value / 10'000, first.value / 100 % 100, first.value % 100};
      cftime_reads = false;
      return !negative;
    }
    const std::string_view separator = rest_.substr(0, 1);
    if (separator.empty() || separator.find_first_of("-/. ") != 0) return false;
    Skip(separator);
    const std::optional<int> named_month = TakeMonthName();
    date.month = named_month ? *named_month : TakeNumber(2).value;
    cftime_reads = separator == "-" && !named_month && !rest_.empty();
    if (rest_.empty()) return first.digits == 4 && separator == "-";
    if (!Skip(separator)) return false;
    const Number last = TakeNumber(4);
    date.day = last.value;
    if (last.digits <= 2) return true;

    // With the year last, pandas takes the month first if it can.
    cftime_reads = false;
    date = {last.value, date.month, first.value};
    if (!named_month && date.day <= 12) std::swap(date.month, date.day);
    return !negative && first.digits <= 2 && last.digits == 4;
  }

  bool ParseClock() {
    const int gap = Skip("t") ? 1 : SkipSpaces();
    if (gap == 0 || !AtDigit()) return true;
    const Number hour = TakeNumber(2);
    Number minute;
    Number second;
    const bool colons = Skip(":");
    minute = TakeNumber(2);
    if (colons && minute.digits == 0) return false;
    if (!colons || Skip(":")) second = TakeNumber(2);
    if (hour.value > 23 || minute.value > 59 || second.value > 59) return false;
    nanos_of_day = hour.value * kHour + minute.value * kMinute + second.value * kNanosPerSecond;
    if (second.digits != 0 && Skip(".")) {
      Number fraction = TakeNumber(9);
      for (; fraction.digits < 9; ++fraction.digits) fraction.value *= 10;
      nanos_of_day += fraction.value;
      while (Skip("0")) {
      }
    }
    // cftime passes over a clock that it does not understand.
    if (nanos_of_day != 0 && (!colons || gap > 1 || nanos_of_day % 1'000 != 0)) {
      cftime_reads = false;
    }
    has_clock_ = true;
    return true;
  }

  bool ParseZone() {
    SkipSpaces();
    const bool named = Skip("utc") || Skip("gmt") || Skip("z");
    SkipSpaces();
    if (rest_.empty()) return true;
    const bool west = Skip("-");
    const bool has_sign = west || Skip("+");
    const Number hours = TakeNumber(2);
    Skip(":");
    const Number minutes = TakeNumber(2);
    if (hours.digits == 0 || hours.value > 23 || minutes.value > 59) return false;
    const int64_t offset = hours.value * kHour + minutes.value * kMinute;
    if (!has_sign && offset == 0) {
      // pandas takes "0:00" for the clock, in place of the real one.
      pandas_reads = nanos_of_day == 0;
      return true;
    }
    nanos_of_day += west ? offset : -offset;
    SkipSpaces();
    Skip("utc");
    // Conventions differ on the sign of "UTC+1".
    return offset == 0 || (has_sign && has_clock_ && !named);
  }

  std::string_view rest_;
  bool has_clock_ = false;
};

}  // namespace

std::optional<int64_t> ParseDurationUnit(std::string_view unit) {
  for (const auto& [name, nanos] : kUnits) {
    if (name == unit) return nanos;
  }
  return std::nullopt;
}

std::optional<TimeUnits> ParseTimeUnits(std::string_view units, Calendar calendar) {
  constexpr std::string_view kSince = " since ";
  const size_t since = units.find(kSince);
  if (since == std::string_view::npos) return std::nullopt;
  const std::string unit = arrow::internal::AsciiToLower(Trimmed(units.substr(0, since)));
  const std::string reference_text =
      arrow::internal::AsciiToLower(Trimmed(units.substr(since + kSince.size())));

  const auto full_name_step = ParseDurationUnit(unit.ends_with('s') ? unit : unit + 's');
  const auto step = full_name_step ? full_name_step : ParseOtherUnit(unit, calendar);
  ReferenceParser reference(reference_text);
  if (!step || !reference.Parse()) return std::nullopt;
  const std::optional<int64_t> day = DayNumber(calendar, reference.date);
  if (!day) return std::nullopt;

  TimeUnits parsed{.step_ns = *step,
                   .epoch_ns = Int128{*day} * kNanosPerDay + reference.nanos_of_day};
  const bool for_pandas = full_name_step && calendar <= Calendar::kProleptic &&
                          parsed.epoch_ns > std::numeric_limits<int64_t>::min() &&
                          parsed.epoch_ns <= std::numeric_limits<int64_t>::max();
  if (for_pandas && !reference.pandas_reads) return std::nullopt;
  parsed.pandas_reads = for_pandas;
  parsed.cftime_reads = reference.cftime_reads && *step != 1;
  if (!parsed.pandas_reads && !parsed.cftime_reads) return std::nullopt;
  return parsed;
}

}  // namespace lance_nd::netcdf
