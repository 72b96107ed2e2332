#pragma once

#include <array>
#include <string>
#include <string_view>

/// CF's rules for which variables are a dataset's time, latitude, longitude and height or depth.
namespace lance_nd::model {

enum class Axis { kNone, kTime, kLatitude, kLongitude, kVertical };

/// The attributes of a variable that tell its axis.
inline constexpr std::array<std::string_view, 5> kAxisAttributes = {
    "units", "standard_name", "axis", "positive", "_CoordinateAxisType"};

/// What one row says of one variable.
struct AxisEvidence {
  std::string name;
  /// The text of each of `kAxisAttributes`, or an empty one. Case and padding do not matter.
  std::array<std::string, kAxisAttributes.size()> attributes;
  /// Its values are decoded times, whose `units` have left the attributes.
  bool holds_times = false;
  /// It is named after its dimension, or in a `coordinates` attribute.
  bool is_coordinate = false;
};

struct AxisMatch {
  Axis axis = Axis::kNone;
  /// A row may have several variables of one axis, such as the time of a measurement and that of
  /// its processing. Its own is the one of the highest rank.
  int rank = 0;
};

/// The coordinates of a rotated or projected grid are no latitude or longitude.
AxisMatch MatchAxis(const AxisEvidence& evidence);

}  // namespace lance_nd::model
