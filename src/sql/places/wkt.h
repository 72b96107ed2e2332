#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/errors.h"

namespace lance_nd::sql {

/// In degrees.
struct LonLat {
  double lon;
  double lat;

  bool operator==(const LonLat&) const = default;
};

/// The last corner is the first. The longitudes do not jump at the date line, and span at most 360.
using Ring = std::vector<LonLat>;
/// The outline, and then the holes.
using Polygon = std::vector<Ring>;

/// Beyond these, a number is no longitude but a sign of a missing one, such as -999.
inline constexpr double kLeastLongitude = -360;
inline constexpr double kGreatestLongitude = 720;

/// Reads a `POLYGON` or a `MULTIPOLYGON`. After an error, `place` is its offset in the text.
Result<std::vector<Polygon>> ParseWkt(std::string_view text, size_t& place);

}  // namespace lance_nd::sql
