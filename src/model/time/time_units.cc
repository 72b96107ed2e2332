#include "model/time/time_units.h"

#include <algorithm>
#include <limits>
#include <span>
#include <string>
#include <utility>

#include <arrow/util/string.h>

#include "base/text.h"
#include "base/user_text.h"
#include "model/time/date_text.h"

namespace lance_nd::model {
namespace {

using TimeUnit = std::pair<std::string_view, int64_t>;

std::optional<int64_t> FindUnit(std::span<const TimeUnit> units, std::string_view name) {
  const auto found = std::ranges::find(units, name, &TimeUnit::first);
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> FindSingularOrPlural(std::span<const TimeUnit> units,
                                            std::string_view name) {
  const std::optional<int64_t> found = FindUnit(units, name);
  if (found || name.size() < 3 || !name.ends_with('s')) return found;
  return FindUnit(units, name.substr(0, name.size() - 1));
}

constexpr TimeUnit kFullNames[] = {{"day", kNanosPerDay},
                                   {"hour", kNanosPerHour},
                                   {"minute", kNanosPerMinute},
                                   {"second", kNanosPerSecond},
                                   {"millisecond", 1'000'000},
                                   {"microsecond", 1'000},
                                   {"nanosecond", 1}};

struct Halves {
  /// The words before the keyword, such as "3" and "hours".
  std::string_view count, unit;
  std::string_view reference;
};

/// Takes lowercase text. UDUNITS knows five words for "since".
std::optional<Halves> SplitAtKeyword(std::string_view text) {
  for (const std::string_view keyword : {"since", " after ", " from ", " ref ", "@"}) {
    const size_t at = text.find(keyword);
    if (at == std::string_view::npos) continue;
    const std::string_view before = Trimmed(text.substr(0, at));
    const size_t last_word = before.find_last_of(" \t") + 1;
    return Halves{Trimmed(before.substr(0, last_word)), before.substr(last_word),
                  Trimmed(text.substr(at + keyword.size()))};
  }
  return std::nullopt;
}

std::optional<int64_t> StepOf(const Halves& halves, Calendar calendar) {
  constexpr int64_t kLargestCount = 250;
  std::optional<int64_t> step = ParseFixedUnit(halves.unit);
  if (calendar == Calendar::k360Day && ParseCalendarUnit(halves.unit) == 1) {
    step = 30 * kNanosPerDay;
  }
  if (calendar == Calendar::kNoLeap && halves.unit.starts_with("common_year")) {
    step = 365 * kNanosPerDay;
  }
  if (!step || halves.count.empty() || halves.count == "decimal" || halves.count == "fractional" ||
      (halves.count == "julian" && step == kNanosPerDay)) {
    return step;
  }
  const std::optional<int64_t> count = ParseNumber<int64_t>(halves.count);
  if (!count || *count < 1 || *count > kLargestCount) return std::nullopt;
  return *count * *step;
}

}  // namespace

std::optional<int64_t> ParseDurationUnit(std::string_view unit) {
  return unit.ends_with('s') ? FindSingularOrPlural(kFullNames, unit) : std::nullopt;
}

std::optional<int64_t> ParseFixedUnit(std::string_view unit) {
  constexpr TimeUnit kOtherNames[] = {{"week", 7 * kNanosPerDay},
                                      {"d", kNanosPerDay},
                                      {"h", kNanosPerHour},
                                      {"hr", kNanosPerHour},
                                      {"min", kNanosPerMinute},
                                      {"s", kNanosPerSecond},
                                      {"sec", kNanosPerSecond},
                                      {"ms", 1'000'000},
                                      {"msec", 1'000'000},
                                      {"millisec", 1'000'000},
                                      {"us", 1'000},
                                      {"usec", 1'000},
                                      {"microsec", 1'000},
                                      {"ns", 1},
                                      {"nsec", 1}};
  const std::optional<int64_t> found = FindSingularOrPlural(kFullNames, unit);
  return found ? found : FindSingularOrPlural(kOtherNames, unit);
}

std::optional<int> ParseCalendarUnit(std::string_view unit) {
  constexpr TimeUnit kMonths[] = {{"month", 1}, {"mon", 1}, {"year", 12},
                                  {"yr", 12},   {"y", 12},  {"common_year", 12}};
  return FindSingularOrPlural(kMonths, unit);
}

bool LooksLikeTimeUnits(std::string_view units) {
  if (units.find_first_of("0123456789") == std::string_view::npos) return false;
  const std::string lower = arrow::internal::AsciiToLower(units);
  const std::optional<Halves> halves = SplitAtKeyword(lower);
  if (!halves || halves->reference.find_first_of("0123456789") == std::string_view::npos) {
    return false;
  }
  if (ParseFixedUnit(halves->unit) || ParseCalendarUnit(halves->unit)) return true;
  // An unknown step since a day, but not "mm since 1993".
  const DateText reference = ParseDateText(halves->reference);
  return lower.find("since") != std::string::npos && reference.fault != DateText::Fault::kNoDate &&
         reference.span == DateText::Span::kInstant;
}

Result<TimeUnits> ParseTimeUnits(std::string_view units, std::string_view calendar_name) {
  const std::optional<Calendar> calendar = ParseCalendar(calendar_name);
  if (!calendar) return InvalidArgument("the calendar '{}' is unknown", Printable(calendar_name));
  const auto refuse = [&](std::string_view reason) {
    return InvalidArgument("in the units '{}', {}", Printable(units), reason);
  };
  const std::string lower = arrow::internal::AsciiToLower(units);
  const std::optional<Halves> halves = SplitAtKeyword(lower);
  if (!halves) return refuse("there is no reference date");
  const std::optional<int64_t> step = StepOf(*halves, *calendar);
  if (!step) return refuse("the step has no fixed length");
  const DateText reference = ParseDateText(halves->reference);
  if (reference.fault != DateText::Fault::kNone) {
    return refuse(fmt::format("the reference {}", Explain(reference.fault)));
  }
  const std::optional<int64_t> day = DayNumber(*calendar, reference.date);
  if (!day) return refuse(fmt::format("the {} calendar has no such day", CalendarName(*calendar)));

  TimeUnits parsed{*step, Int128{*day} * kNanosPerDay + reference.nanos, *calendar};
  const bool is_finer = *step % 1'000 != 0 || parsed.epoch_ns % 1'000 != 0;
  parsed.counts_nanos = (is_finer || FindSingularOrPlural(kFullNames, halves->unit)) &&
                        *calendar <= Calendar::kProleptic &&
                        parsed.epoch_ns > std::numeric_limits<int64_t>::min() &&
                        parsed.epoch_ns <= std::numeric_limits<int64_t>::max();
  if (is_finer && !parsed.counts_nanos) return refuse("nanoseconds are too fine for such dates");
  return parsed;
}

}  // namespace lance_nd::model
