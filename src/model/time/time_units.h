#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/errors.h"
#include "model/time/calendar.h"

namespace lance_nd::model {

/// "UNIT since DATE", with its calendar.
struct TimeUnits {
  int64_t step_ns = 1;
  Int128 epoch_ns = 0;
  Calendar calendar = Calendar::kStandard;
  /// xarray counts such times in nanoseconds with pandas, and all others in microseconds with
  /// cftime. The two round differently.
  bool counts_nanos = false;
};

/// Whether the text counts time from a date, be its meaning certain or not.
bool LooksLikeTimeUnits(std::string_view units);

/// Unless the meaning is certain, the error says why not.
Result<TimeUnits> ParseTimeUnits(std::string_view units, std::string_view calendar);

/// The nanoseconds in exactly "days", "hours" and so on down to "nanoseconds".
std::optional<int64_t> ParseDurationUnit(std::string_view unit);

/// The nanoseconds in any spelling of a week or a shorter unit, in lowercase.
std::optional<int64_t> ParseFixedUnit(std::string_view unit);
/// The months in any spelling of a month or a year, in lowercase.
std::optional<int> ParseCalendarUnit(std::string_view unit);

}  // namespace lance_nd::model
