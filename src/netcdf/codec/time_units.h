#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "netcdf/codec/calendar.h"

namespace lance_nd::netcdf {

/// "UNIT since DATE". xarray tries pandas and then cftime, which round differently and accept
/// different spellings.
struct TimeUnits {
  int64_t step_ns = 1;
  /// From the calendar's day 0; see `DayNumber`.
  Int128 epoch_ns = 0;
  bool pandas_reads = false;
  bool cftime_reads = false;
};

/// None unless the meaning is certain, and one of the two reads it that way.
std::optional<TimeUnits> ParseTimeUnits(std::string_view units, Calendar calendar);

/// The nanoseconds in exactly "days", "hours" and so on down to "nanoseconds".
std::optional<int64_t> ParseDurationUnit(std::string_view unit);

}  // namespace lance_nd::netcdf
