#pragma once

#include <optional>

#include "lance_nd/describe.h"
#include "read/describe/sightings.h"
#include "read/describe/value_range.h"

namespace lance_nd::read {

/// When and where one row lies.
struct RowExtent {
  struct Period {
    model::Calendar calendar;
    /// In microseconds of that calendar.
    int64_t start, end;
    /// The values of its time variable.
    int64_t steps;

    CalendarTime At(int64_t micros) const { return {calendar, model::Int128{micros} * 1'000}; }
  };

  RowLocation location;
  /// The same for rows that have the same variables.
  uint64_t variables = 0;
  std::optional<Period> period;
  std::optional<BoundingBox> box;
};

}  // namespace lance_nd::read
