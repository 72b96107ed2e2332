#include "model/time/date_text.h"

#include <optional>

#include <arrow/util/string.h>

#include "base/text.h"

namespace lance_nd::model {
namespace {

/// Reads lowercase text without blanks around it.
class DateParser {
 public:
  explicit DateParser(std::string_view text) : rest_(text) {}

  DateText Parse() {
    const bool is_read = ReadDate() && (result_.span != Span::kInstant || ReadClock()) &&
                         (result_.span != Span::kInstant || ReadZone()) && rest_.empty();
    if (!is_read || !IsInSomeCalendar()) result_.fault = Fault::kNoDate;
    return result_;
  }

 private:
  using Fault = DateText::Fault;
  using Span = DateText::Span;

  struct Digits {
    int64_t value = 0;
    int count = 0;
  };

  bool IsInSomeCalendar() const {
    return DayNumber(Calendar::kAllLeap, result_.date) ||
           DayNumber(Calendar::k360Day, result_.date);
  }

  bool Skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  bool SkipAny(std::string_view characters) {
    const size_t count = std::min(rest_.find_first_not_of(characters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  size_t DigitsAhead() const {
    return std::min(rest_.find_first_not_of("0123456789"), rest_.size());
  }

  Digits Take(int most) {
    Digits digits;
    for (; digits.count < most && DigitsAhead() > 0; ++digits.count) {
      digits.value = digits.value * 10 + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return digits;
  }

  std::optional<int> TakeMonthName() {
    constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                            "may",       "june",     "july",     "august",
                                            "september", "october",  "november", "december"};
    for (int month = 0; month < 12; ++month) {
      const std::string_view name = kMonths[month];
      if (Skip(name) || Skip(name.substr(0, 4)) || Skip(name.substr(0, 3))) return month + 1;
    }
    return std::nullopt;
  }

  void SetDate(int64_t year, int64_t month, int64_t day) {
    result_.date = {year, static_cast<int>(month), static_cast<int>(day)};
  }

  bool SetMonth(int64_t year, int64_t month) {
    SetDate(year, month, 1);
    result_.span = Span::kMonth;
    return true;
  }

  bool ReadDate() {
    if (const std::optional<int> month = TakeMonthName()) return ReadAfterMonthName(*month);
    const size_t digits = DigitsAhead();
    if (digits == 8 || digits == 12 || digits == 14) {
      const int64_t number = Take(8).value;
      SetDate(number / 10'000, number / 100 % 100, number % 100);
      return true;
    }
    const bool is_negative = Skip("-");
    if (!is_negative) Skip("+");
    Digits first = Take(6);
    if (is_negative) first.value = -first.value;
    if (!rest_.empty()) return first.count > 0 && ReadSeparated(first);
    SetDate(first.value, 1, 1);
    result_.span = Span::kYear;
    return first.count == 4 && digits == 4;
  }

  /// "mar 2024" or "march 1, 2024".
  bool ReadAfterMonthName(int month) {
    SkipAny(" -/.");
    if (DigitsAhead() == 4) return SetMonth(Take(4).value, month);
    const Digits day = Take(2);
    SkipAny(" ,-/");
    const Digits year = Take(4);
    SetDate(year.value, month, day.value);
    return year.count == 4;
  }

  bool ReadSeparated(Digits first) {
    const std::string_view separator = rest_.substr(0, 1);
    if (separator.find_first_of("-/. _") != 0) return false;
    Skip(separator);
    const std::optional<int> name = TakeMonthName();
    const Digits second = name ? Digits{*name, 2} : Take(4);
    // 2024.5 may be a fraction of a year.
    if (rest_.empty() && separator == ".") return false;
    if (rest_.empty() && second.count == 4) return SetMonth(second.value, first.value);
    if (rest_.empty()) return first.count == 4 && SetMonth(first.value, second.value);
    if (!Skip(separator)) return false;
    const Digits last = Take(DigitsAhead() == 4 ? 4 : 2);
    if (last.count <= 2) {
      SetDate(first.value, second.value, last.value);
      result_.has_short_year = first.count <= 2;
      if (result_.has_short_year && (name || separator != "-")) result_.fault = Fault::kCentury;
      return true;
    }
    const bool is_day_first = name || first.value > 12;
    if (!is_day_first && second.value <= 12 && second.value != first.value) {
      result_.fault = Fault::kDayOrMonth;
    }
    is_day_first ? SetDate(last.value, second.value, first.value)
                 : SetDate(last.value, first.value, second.value);
    return first.count <= 2;
  }

  bool ReadClock() {
    const std::string_view before = rest_;
    SkipAny(" \t,t_:");
    if (DigitsAhead() == 0) {
      rest_ = before;
      return true;
    }
    has_clock_ = true;
    int64_t hour = Take(2).value;
    const bool has_colons = Skip(":");
    const Digits minute = Take(2);
    if (has_colons && minute.count == 0) return false;
    const Digits second = !has_colons || Skip(":") ? Take(2) : Digits();
    // 600 may be 6:00 or 60:0.
    if (!has_colons && (minute.count == 1 || second.count == 1)) return false;
    Digits fraction;
    if (second.count > 0 && Skip(".")) {
      fraction = Take(9);
      SkipAny("0123456789");
    }
    result_.resolution = second.count > 0   ? kNanosPerSecond
                         : minute.count > 0 ? kNanosPerMinute
                                            : kNanosPerHour;
    for (int digit = 0; digit < fraction.count; digit += 3) result_.resolution /= 1000;
    for (; fraction.count < 9; ++fraction.count) fraction.value *= 10;

    SkipAny(" \t");
    if (const bool is_afternoon = Skip("pm"); is_afternoon || Skip("am")) {
      if (hour > 12) return false;
      hour = hour % 12 + (is_afternoon ? 12 : 0);
    }
    result_.nanos = hour * kNanosPerHour + minute.value * kNanosPerMinute +
                    second.value * kNanosPerSecond + fraction.value;
    return minute.value < 60 && second.value < 60 && result_.nanos <= kNanosPerDay;
  }

  bool SkipZoneName() {
    SkipAny(" \t");
    const bool is_named =
        Skip("(utc)") || Skip("(gmt)") || Skip("utc") || Skip("gmt") || Skip("ut") || Skip("z");
    SkipAny(" \t");
    return is_named;
  }

  bool ReadZone() {
    const bool is_named = SkipZoneName();
    if (rest_.empty()) return true;
    const bool is_west = Skip("-");
    const bool has_sign = is_west || Skip("+");
    const Digits hours = Take(DigitsAhead() == 3 ? 1 : 2);
    Skip(":");
    const Digits minutes = Take(2);
    if (hours.count == 0 || hours.value > 23 || minutes.value > 59) return false;
    const int64_t offset = hours.value * kNanosPerHour + minutes.value * kNanosPerMinute;
    result_.nanos += is_west ? offset : -offset;
    // Conventions differ on the sign of "UTC+1".
    if (offset != 0 && (!has_sign || !has_clock_ || is_named)) result_.fault = Fault::kZoneSign;
    SkipZoneName();
    return true;
  }

  std::string_view rest_;
  DateText result_;
  bool has_clock_ = false;
};

}  // namespace

DateText ParseDateText(std::string_view text) {
  constexpr size_t kLongest = 128;
  text = Trimmed(text);
  if (text.size() > kLongest) return {.fault = DateText::Fault::kNoDate};
  return DateParser(arrow::internal::AsciiToLower(text)).Parse();
}

std::string_view Explain(DateText::Fault fault) {
  switch (fault) {
    case DateText::Fault::kDayOrMonth:
      return "could have the day or the month first";
    case DateText::Fault::kCentury:
      return "does not say which number is the year, or in which century";
    case DateText::Fault::kZoneSign:
      return "has a time zone that could be east or west";
    default:
      return "is not a date";
  }
}

}  // namespace lance_nd::model
