#include "sql/functions/times.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/time/date_text.h"

namespace lance_nd::sql {
namespace {

using model::Calendar;
using model::CalendarOf;
using model::DateText;

constexpr int64_t kNanosPerMicro = 1'000;

std::optional<Int128> InstantOf(const DateText& text, Calendar calendar) {
  const std::optional<int64_t> day = DayNumber(calendar, text.date);
  return day ? std::optional(Int128{*day} * kNanosPerDay + text.nanos) : std::nullopt;
}

DateText ParseWritten(std::string_view text) {
  DateText parsed = model::ParseDateText(text);
  if (parsed.has_short_year && parsed.fault == DateText::Fault::kNone) {
    parsed.fault = DateText::Fault::kCentury;
  }
  return parsed;
}

/// In nanoseconds if it needs them, since those reach only from 1677 to 2262.
Result<NodePtr> TimeConstant(Int128 instant, Calendar calendar) {
  const bool is_fine = instant % kNanosPerMicro != 0 && calendar == Calendar::kProleptic &&
                       RangeOf(arrow::int64()).Holds(instant);
  const Int128 ticks = is_fine ? instant : model::FloorDivide(instant, kNanosPerMicro);
  if (!RangeOf(arrow::int64()).Holds(ticks)) return InvalidArgument("the time is out of range");
  return Constant(std::make_shared<arrow::TimestampScalar>(
      static_cast<int64_t>(ticks),
      is_fine ? arrow::timestamp(arrow::TimeUnit::NANO) : model::TimeType(calendar)));
}

Result<NodePtr> CutTo(int64_t nanos, const NodePtr& time) {
  const int64_t ticks = std::max<int64_t>(nanos / NanosPerTick(time->type), 1);
  return Map(time->type, {time}, [ticks](Views in, int64_t row, CellWriter& out) {
    out.Integer(model::FloorDivide(in[0].Integer(row), ticks) * ticks);
  });
}

Result<NodePtr> AddInterval(NodePtr time, const Node& interval, int sign) {
  if (time->type->id() != arrow::Type::TIMESTAMP) {
    ARROW_ASSIGN_OR_RAISE(time, Cast(time, model::TimeType(Calendar::kProleptic)));
  }
  if (!interval.value) return InvalidArgument("an interval of months must be a literal");
  if (interval.is_null()) return NullConstant(time->type);
  const auto parts = static_cast<const arrow::MonthDayNanoIntervalScalar&>(*interval.value).value;
  const auto add = [parts, sign, type = time->type](Views in, int64_t row, CellWriter& out) {
    const Int128 instant =
        AddMonths(CalendarOf(*type), InstantAt(in[0], row), int64_t{sign} * parts.months) +
        sign * (Int128{parts.days} * kNanosPerDay + parts.nanoseconds);
    const Int128 ticks = instant / NanosPerTick(type);
    RangeOf(type).Holds(ticks) ? out.Integer(ticks) : out.Refuse("the time is out of range");
  };
  return Map(time->type, {time}, add, {.fallible = true});
}

}  // namespace

std::optional<Int128> ParseInstant(std::string_view text, Calendar calendar) {
  const DateText parsed = ParseWritten(text);
  const bool is_moment =
      parsed.fault == DateText::Fault::kNone && parsed.span == DateText::Span::kInstant;
  return is_moment ? InstantOf(parsed, calendar) : std::nullopt;
}

Result<WrittenTime> ReadTime(const Node& text) {
  const DatumView cell(text.value);
  const DateText parsed = ParseWritten(cell.Text(0));
  if (parsed.fault != DateText::Fault::kNone) {
    return InvalidArgument("'{}' {}; write a date as '2024-03-01', or '2024-03-01 12:00+01:00'",
                           Printable(cell.Text(0)), Explain(parsed.fault));
  }
  const Calendar calendar =
      DayNumber(Calendar::kProleptic, parsed.date) ? Calendar::kProleptic : Calendar::kAnyDate;
  const Int128 start = *InstantOf(parsed, calendar);
  WrittenTime time;
  ARROW_ASSIGN_OR_RAISE(time.start, TimeConstant(start, calendar));
  if (parsed.span == DateText::Span::kInstant) return time;
  const int months = parsed.span == DateText::Span::kMonth ? 1 : 12;
  ARROW_ASSIGN_OR_RAISE(time.end, TimeConstant(AddMonths(calendar, start, months), calendar));
  return time;
}

Result<std::optional<model::Date>> WrittenDate(const Node& node) {
  if (!node.value || node.is_null()) return std::nullopt;
  if (node.family() == Family::kInstant) return CivilTimeAt(DatumView(node.value), 0).date;
  if (node.family() != Family::kText) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const WrittenTime time, ReadTime(node));
  return WrittenDate(*time.start);
}

Result<NodePtr> InCalendar(NodePtr node, Calendar calendar) {
  if (!node->value || node->is_null() || node->family() != Family::kInstant ||
      CalendarOf(*node->type) == calendar) {
    return node;
  }
  const auto twin =
      SameFields(InstantAt(DatumView(node->value), 0), CalendarOf(*node->type), calendar);
  return twin ? TimeConstant(*twin, calendar) : node;
}

Result<NodePtr> TextAsTime(NodePtr node, const TypePtr& other) {
  if (FamilyOf(other) != Family::kInstant || !node->value) return node;
  if (node->is_null()) return NullConstant(other);
  if (node->family() == Family::kText) {
    ARROW_ASSIGN_OR_RAISE(const WrittenTime time, ReadTime(*node));
    if (time.end) {
      return InvalidArgument("'{}' is a period, which can only be compared; write one moment",
                             Printable(DatumView(node->value).Text(0)));
    }
    node = time.start;
  }
  return InCalendar(std::move(node), CalendarOf(*other));
}

Result<NodePtr> CastToTime(NodePtr node, const TypePtr& type, bool has_unit, OnFailure on_failure) {
  if (node->family() == Family::kText && node->value) {
    const Result<NodePtr> time = TextAsTime(node, type);
    if (!time.ok()) return on_failure == OnFailure::kFail ? time : NullConstant(type);
    node = *time;
  }
  if (CalendarOf(*node->type) != Calendar::kProleptic) return CutTo(NanosPerTick(type), node);
  const bool may_be_far =
      !has_unit && NanosPerTick(type) == 1 && node->family() == Family::kInstant;
  if (may_be_far && node->value) {
    ARROW_ASSIGN_OR_RAISE(NodePtr fine, Cast(node, type, OnFailure::kNull));
    return fine->is_null() ? node : fine;
  }
  const bool is_micros = node->type->Equals(model::TimeType(Calendar::kProleptic));
  return may_be_far && is_micros ? node : Cast(std::move(node), type, on_failure);
}

Result<NodePtr> TimeArithmetic(char op, NodePtr left, NodePtr right) {
  if (op == '+' && right->family() == Family::kInstant) std::swap(left, right);
  if (op == '-' && left->family() == Family::kInstant) {
    ARROW_ASSIGN_OR_RAISE(right, TextAsTime(right, left->type));
  }
  const Family first = left->family();
  const Family second = right->family();
  const Calendar calendar = CalendarOf(*left->type);
  const bool is_date = left->type->id() == arrow::Type::DATE32;
  const bool adds_days =
      second == Family::kInteger && (is_date || calendar != Calendar::kProleptic);
  const bool is_difference = op == '-' && first == Family::kInstant && second == first;
  const bool adds_months = first == Family::kInstant && second == Family::kInterval;
  const bool adds_duration = IsTemporal(first) && second == Family::kDuration;
  if ((op != '+' && op != '-') || !(adds_days || is_difference || adds_months || adds_duration)) {
    return InvalidArgument("cannot work out {} {} {}; times add and subtract INTERVAL '1 day'",
                           TypeName(left->type), op, TypeName(right->type));
  }
  if (calendar == Calendar::kAnyDate) {
    return InvalidArgument("cannot count days from a date that the row's calendar may lack");
  }
  if (adds_months) return AddInterval(std::move(left), *right, op == '-' ? -1 : 1);
  if (adds_days) {
    ARROW_ASSIGN_OR_RAISE(right, Cast(right, arrow::int64()));
  } else if (is_difference && CalendarOf(*right->type) != calendar) {
    ARROW_ASSIGN_OR_RAISE(right, Cast(right, model::TimeType(calendar)));
  }
  const int64_t left_tick = NanosPerTick(left->type);
  const int64_t right_tick = adds_days ? kNanosPerDay : NanosPerTick(right->type);
  const bool keeps_type = !is_difference && calendar != Calendar::kProleptic;
  const int64_t tick = keeps_type ? left_tick : std::min(left_tick, right_tick);
  const auto unit = static_cast<arrow::TimeUnit::type>(3 - std::lround(std::log10(tick)) / 3);
  TypePtr type = left->type;
  if (tick == kNanosPerDay) {
    type = is_difference ? arrow::int64() : arrow::date32();
  } else if (!keeps_type) {
    type = is_difference || first == Family::kDuration ? arrow::duration(unit)
                                                       : arrow::timestamp(unit);
  }
  const auto add = [=, range = RangeOf(type)](Views in, int64_t row, CellWriter& out) {
    const Int128 result =
        (in[0].Integer(row) * left_tick + in[1].Integer(row) * right_tick * (op == '-' ? -1 : 1)) /
        tick;
    range.Holds(result) ? out.Integer(result) : out.Refuse("the time is out of range");
  };
  return Map(type, {std::move(left), std::move(right)}, add, {.fallible = true});
}

}  // namespace lance_nd::sql
