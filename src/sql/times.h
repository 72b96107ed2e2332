#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sql/types.h"

// The proleptic Gregorian calendar in UTC. An instant is a count of nanoseconds since 1970.

namespace lance_nd::sql {

struct CivilTime {
  int64_t year = 1970;
  int month = 1;
  int day = 1;
  /// Nanoseconds since midnight.
  int64_t time = 0;
};

/// `divisor` is positive.
inline Int128 FloorDivide(Int128 dividend, Int128 divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

CivilTime ToCivil(Int128 instant);
Int128 FromCivil(const CivilTime& civil);

/// Reads `YYYY-MM-DD[ hh:mm[:ss[.fraction]][Z|+hh[:mm]]]`, also with `T` for the space.
std::optional<Int128> ParseInstant(std::string_view text);

/// Reads such as "1 day 12 hours" as nanoseconds. Months and years have no fixed length.
std::optional<Int128> ParseInterval(std::string_view text);

std::string FormatDate(Int128 instant);
/// ISO 8601 without a zone, with a fraction of 3, 6 or 9 digits if there is one.
std::string FormatInstant(Int128 instant);

}  // namespace lance_nd::sql
