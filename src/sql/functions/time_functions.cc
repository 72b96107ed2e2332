#include <cmath>
#include <utility>

#include "model/time/time_units.h"
#include "sql/functions/casts.h"
#include "sql/functions/functions.h"
#include "sql/functions/times.h"

namespace lance_nd::sql {
namespace {

using arrow::TimeUnit;

using model::Calendar;
using model::CivilTime;
using model::kNanosPerHour;
using model::kNanosPerMinute;

/// 0 on Sunday. The count of days starts on a Thursday.
int64_t DayOfWeek(Calendar calendar, const CivilTime& civil) {
  return (FirstDayFrom(calendar, civil.date) % 7 + 11) % 7;
}

int64_t DayOfYear(Calendar calendar, const CivilTime& civil) {
  return FirstDayFrom(calendar, civil.date) - FirstDayFrom(calendar, {civil.date.year}) + 1;
}

struct Part {
  std::string_view name;
  int64_t (*get)(Calendar, const CivilTime&);
  /// Null if a time cannot be cut to this part.
  CivilTime (*truncate)(const CivilTime&) = nullptr;
};

template <int64_t kUnit>
CivilTime CutTime(const CivilTime& t) {
  return {t.date, t.time / kUnit * kUnit};
}

constexpr Part kParts[] = {
    {"year", [](Calendar, const CivilTime& t) { return t.date.year; },
     [](const CivilTime& t) { return CivilTime{{t.date.year}}; }},
    {"quarter", [](Calendar, const CivilTime& t) -> int64_t { return (t.date.month + 2) / 3; },
     [](const CivilTime& t) { return CivilTime{{t.date.year, (t.date.month - 1) / 3 * 3 + 1}}; }},
    {"month", [](Calendar, const CivilTime& t) -> int64_t { return t.date.month; },
     [](const CivilTime& t) { return CivilTime{{t.date.year, t.date.month}}; }},
    {"day", [](Calendar, const CivilTime& t) -> int64_t { return t.date.day; },
     CutTime<kNanosPerDay>},
    {"hour", [](Calendar, const CivilTime& t) { return t.time / kNanosPerHour; },
     CutTime<kNanosPerHour>},
    {"minute", [](Calendar, const CivilTime& t) { return t.time / kNanosPerMinute % 60; },
     CutTime<kNanosPerMinute>},
    {"second", [](Calendar, const CivilTime& t) { return t.time / kNanosPerSecond % 60; },
     CutTime<kNanosPerSecond>},
    {"dow", DayOfWeek},
    {"doy", DayOfYear},
};

Result<const Part*> FindPart(const NodePtr& argument, bool to_truncate) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, ConstantText(argument, "the part of the time"));
  std::string known;
  for (const Part& part : kParts) {
    if (to_truncate && part.truncate == nullptr) continue;
    if (part.name == AsciiToLower(name)) return &part;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", part.name);
  }
  return InvalidArgument("'{}' is not one of {}", Printable(name), known);
}

Result<NodePtr> DatePart(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Part* part, FindPart(arguments[0], false));
  const Calendar calendar = model::CalendarOf(*arguments[1]->type);
  if (calendar == Calendar::kAnyDate && part->truncate == nullptr) {
    return InvalidArgument("{} needs times of one calendar", part->name);
  }
  return Map(arrow::int32(), {arguments[1]}, [=](Views in, int64_t row, CellWriter& out) {
    out.Integer(part->get(calendar, ToCivil(calendar, InstantAt(in[0], row))));
  });
}

Result<NodePtr> DateTrunc(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Part* part, FindPart(arguments[0], true));
  const TypePtr type = arguments[1]->type->id() == arrow::Type::TIMESTAMP
                           ? arguments[1]->type
                           : arrow::timestamp(TimeUnit::NANO);
  const Calendar calendar = model::CalendarOf(*type);
  const int64_t tick = NanosPerTick(type), ticks_per_day = kNanosPerDay / tick;
  const auto truncate = [=, range = RangeOf(type)](Views in, int64_t row, CellWriter& out) {
    const auto [date, time] = part->truncate(ToCivil(calendar, InstantAt(in[0], row)));
    const Int128 ticks = Int128{FirstDayFrom(calendar, date)} * ticks_per_day + time / tick;
    range.Holds(ticks) ? out.Integer(ticks) : out.Refuse("the time is out of range");
  };
  return Map(type, {arguments[1]}, truncate, {.fallible = true});
}

Result<NodePtr> ToTimestamp(const Nodes& arguments) {
  NodePtr value = arguments[0];
  if (value->family() == Family::kInteger) {
    ARROW_ASSIGN_OR_RAISE(value, Cast(value, arrow::timestamp(TimeUnit::SECOND)));
  }
  return CastToTime(std::move(value), arrow::timestamp(TimeUnit::NANO), false, OnFailure::kFail);
}

/// From text such as "1 month 12 hours".
Result<NodePtr> Interval(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(const std::string written, ConstantText(arguments[0], "an interval"));
  constexpr long double kMost = 1e9;
  const Status refusal = InvalidArgument(
      "an interval has numbers and units, as in '1 year 2 months' or '1.5 days'; months are whole");
  const std::string lower = AsciiToLower(written);
  std::string_view rest = Trimmed(lower);
  long double months = 0;
  long double nanos = 0;
  const auto take = [&](std::string_view characters) {
    const std::string_view part = rest.substr(0, rest.find_first_not_of(characters));
    rest = Trimmed(rest.substr(part.size()));
    return part;
  };
  do {
    const std::optional<double> count = ParseNumber<double>(take("-.0123456789"));
    const std::string_view unit = take("abcdefghijklmnopqrstuvwxyz");
    take(",");
    const std::optional<int64_t> fixed = model::ParseFixedUnit(unit);
    const std::optional<int> per_unit = model::ParseCalendarUnit(unit);
    if (!count || (!fixed && !per_unit)) return refusal;
    nanos += std::round(*count * static_cast<long double>(fixed.value_or(0)));
    months += *count * per_unit.value_or(0);
  } while (!rest.empty());
  if (months != std::trunc(months) || std::abs(months) > kMost ||
      std::abs(nanos) > kMost * kNanosPerDay) {
    return refusal;
  }
  // A decimal fraction of a day is off in its last digits.
  auto total = static_cast<Int128>(nanos);
  if (std::abs(nanos) > kNanosPerSecond)
    total = static_cast<Int128>(std::round(nanos / 1'000)) * 1'000;
  if (months != 0) {
    return Constant(std::make_shared<arrow::MonthDayNanoIntervalScalar>(
        arrow::MonthDayNanoIntervalType::MonthDayNanos{
            static_cast<int32_t>(months), static_cast<int32_t>(total / kNanosPerDay),
            static_cast<int64_t>(total % kNanosPerDay)}));
  }
  for (const arrow::TimeUnit::type unit : arrow::TimeUnit::values()) {
    const int64_t tick = NanosPerTick(arrow::duration(unit));
    if (total % tick != 0 || !RangeOf(arrow::int64()).Holds(total / tick)) continue;
    return Constant(
        std::make_shared<arrow::DurationScalar>(static_cast<int64_t>(total / tick), unit));
  }
  return refusal;
}

constexpr Function kTimeFunctions[] = {
    {"date_part datepart", "td", DatePart},
    {"date_trunc datetrunc", "td", DateTrunc},
    {"to_timestamp", "a", ToTimestamp},
    {"interval", "t", Interval},
};

}  // namespace

std::span<const Function> TimeFunctions() { return kTimeFunctions; }

}  // namespace lance_nd::sql
