#include <algorithm>
#include <chrono>
#include <utility>

#include "sql/casts.h"
#include "sql/functions.h"
#include "sql/source.h"
#include "sql/times.h"

namespace lance_nd::sql {
namespace {

using Row = const std::vector<Cells>&;
using arrow::TimeUnit;

constexpr int64_t kMinute = 60 * kNanosPerSecond;
constexpr int64_t kHour = 60 * kMinute;

Int128 InstantAt(const Cells& cells, int64_t row) {
  return cells.Integer(row) * NanosPerTick(cells.type());
}

/// 0 on Sunday. The count of days starts on a Thursday.
int64_t DayOfWeek(const CivilTime& civil) {
  return static_cast<int64_t>((FloorDivide(FromCivil(civil), kNanosPerDay) % 7 + 11) % 7);
}

int64_t DayOfYear(const CivilTime& civil) {
  return static_cast<int64_t>((FromCivil(civil) - FromCivil({civil.year})) / kNanosPerDay) + 1;
}

struct Part {
  std::string_view name;
  int64_t (*get)(const CivilTime&);
  /// Null if a time cannot be cut to this part.
  CivilTime (*truncate)(const CivilTime&) = nullptr;
};

template <int64_t kUnit>
CivilTime CutTime(const CivilTime& t) {
  return {t.year, t.month, t.day, t.time / kUnit * kUnit};
}

constexpr Part kParts[] = {
    {"year", [](const CivilTime& t) { return t.year; },
     [](const CivilTime& t) { return CivilTime{t.year}; }},
    {"quarter", [](const CivilTime& t) -> int64_t { return (t.month + 2) / 3; },
     [](const CivilTime& t) { return CivilTime{t.year, (t.month - 1) / 3 * 3 + 1}; }},
    {"month", [](const CivilTime& t) -> int64_t { return t.month; },
     [](const CivilTime& t) { return CivilTime{t.year, t.month}; }},
    {"day", [](const CivilTime& t) -> int64_t { return t.day; }, CutTime<kNanosPerDay>},
    {"hour", [](const CivilTime& t) { return t.time / kHour; }, CutTime<kHour>},
    {"minute", [](const CivilTime& t) { return t.time / kMinute % 60; }, CutTime<kMinute>},
    {"second", [](const CivilTime& t) { return t.time / kNanosPerSecond % 60; },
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
  return Map(arrow::int32(), {arguments[1]}, [part](Row in, int64_t row, CellWriter& out) {
    out.Integer(part->get(ToCivil(InstantAt(in[0], row))));
  });
}

Result<NodePtr> DateTrunc(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Part* part, FindPart(arguments[0], true));
  const TypePtr type = arguments[1]->type->id() == arrow::Type::TIMESTAMP
                           ? arguments[1]->type
                           : arrow::timestamp(TimeUnit::NANO);
  const auto truncate = [part, type](Row in, int64_t row, CellWriter& out) {
    const Int128 ticks =
        FromCivil(part->truncate(ToCivil(InstantAt(in[0], row)))) / NanosPerTick(type);
    RangeOf(type).Holds(ticks) ? out.Integer(ticks) : out.Fail("the time is out of range");
  };
  return Map(type, {arguments[1]}, truncate, {.fallible = true});
}

Result<NodePtr> ToTimestamp(const Nodes& arguments) {
  NodePtr value = arguments[0];
  if (value->family() == Family::kInteger) {
    ARROW_ASSIGN_OR_RAISE(value, Cast(value, arrow::timestamp(TimeUnit::SECOND)));
  }
  return Cast(std::move(value), arrow::timestamp(TimeUnit::NANO));
}

Result<NodePtr> Now(const Nodes&) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return Constant(std::make_shared<arrow::TimestampScalar>(now.count(), TimeUnit::NANO));
}

Result<NodePtr> Interval(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(const std::string text, ConstantText(arguments[0], "an interval"));
  const std::optional<Int128> nanos = ParseInterval(text);
  if (!nanos || !RangeOf(arrow::int64()).Holds(*nanos / kNanosPerSecond)) {
    return InvalidArgument(
        "an interval is in whole weeks, days, hours, minutes and seconds, such as '1 day 6 hours'");
  }
  return Constant(std::make_shared<arrow::DurationScalar>(
      static_cast<int64_t>(*nanos / kNanosPerSecond), TimeUnit::SECOND));
}

constexpr Function kTimeFunctions[] = {
    {"date_part datepart", "td", DatePart},
    {"date_trunc datetrunc", "td", DateTrunc},
    {"to_timestamp", "a", ToTimestamp},
    {"now", "", Now},
    {"interval", "t", Interval},
};

}  // namespace

std::span<const Function> TimeFunctions() { return kTimeFunctions; }

}  // namespace lance_nd::sql
