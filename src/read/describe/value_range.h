#pragma once

#include <cmath>

#include "model/time/calendar.h"
#include "model/values/numbers.h"

namespace lance_nd::read {

/// The least and the greatest of some numbers. NaN is left out.
struct ValueRange {
  model::Number low = INFINITY;
  model::Number high = -INFINITY;

  bool empty() const { return !(low <= high); }

  void Add(model::Number number) {
    if (number < low) low = number;
    if (number > high) high = number;
  }

  void Add(const ValueRange& other) {
    if (other.low < low) low = other.low;
    if (other.high > high) high = other.high;
  }
};

/// A time in any calendar.
struct CalendarTime {
  model::Calendar calendar = model::Calendar::kProleptic;
  model::Int128 nanos = 0;

  static CalendarTime Of(model::Number ticks, const arrow::DataType& type);

  model::CivilTime civil() const { return model::ToCivil(calendar, nanos); }
  std::string Text() const { return model::FormatCivil(civil()); }

  /// By their dates and clocks.
  bool operator<(const CalendarTime& other) const;
};

/// A float32 becomes the double that prints the same: 0.1, not 0.10000000149011612.
double AsPrinted(model::Number number, const arrow::DataType& type);

}  // namespace lance_nd::read
