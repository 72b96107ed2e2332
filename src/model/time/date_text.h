#pragma once

#include <string_view>

#include "model/time/calendar.h"

namespace lance_nd::model {

/// A date and time as a person or a file writes it, before its calendar is known.
struct DateText {
  enum class Span { kInstant, kMonth, kYear };
  enum class Fault { kNone, kNoDate, kDayOrMonth, kCentury, kZoneSign };

  Fault fault = Fault::kNone;
  /// Of the first moment. Some calendar has this date.
  Date date;
  /// From that day's midnight in UTC, so a zone can take it into another day.
  int64_t nanos = 0;
  Span span = Span::kInstant;
  /// As in 1-1-1, which is the year 1 in the units of a file.
  bool has_short_year = false;
  /// The nanoseconds in the last unit that is written, from a day down.
  int64_t resolution = kNanosPerDay;
};

DateText ParseDateText(std::string_view text);

/// Completes a sentence about the text, as in "is not a date".
std::string_view Explain(DateText::Fault fault);

}  // namespace lance_nd::model
