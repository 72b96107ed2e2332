#pragma once

#include <optional>
#include <string_view>

#include "model/time/calendar.h"
#include "sql/functions/casts.h"

/// Times in their calendars, and as people write them.
namespace lance_nd::sql {

inline Int128 InstantAt(const DatumView& cells, int64_t i) {
  return cells.Integer(i) * NanosPerTick(cells.type());
}

inline model::CivilTime CivilTimeAt(const DatumView& cells, int64_t i) {
  return ToCivil(model::CalendarOf(*cells.type()), InstantAt(cells, i));
}

/// None unless the text is one moment, which the calendar has.
std::optional<Int128> ParseInstant(std::string_view text, model::Calendar calendar);

/// What a text constant says of time.
struct WrittenTime {
  NodePtr start;
  /// For a month or a year: the first moment after it.
  NodePtr end;
};

/// The error names the cause.
Result<WrittenTime> ReadTime(const Node& text);

/// That of a constant which is a time or is to be read as one. Nothing for any other node.
Result<std::optional<model::Date>> WrittenDate(const Node& node);

/// Gives a constant time the calendar, if that has its date. Anything else stays as it is.
Result<NodePtr> InCalendar(NodePtr node, model::Calendar calendar);

/// The same for the calendar of `other`, if that is a time. Reads a text constant as one.
Result<NodePtr> TextAsTime(NodePtr node, const TypePtr& other);

/// SQL's cast, which keeps the calendar. Unless `has_unit`, it also keeps far years.
Result<NodePtr> CastToTime(NodePtr node, const TypePtr& type, bool has_unit, OnFailure on_failure);

/// `op` is + or -.
Result<NodePtr> TimeArithmetic(char op, NodePtr left, NodePtr right);

}  // namespace lance_nd::sql
