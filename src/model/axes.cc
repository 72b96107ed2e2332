#include "model/axes.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"
#include "model/time/time_units.h"
#include "model/values/missing.h"

namespace lance_nd::model {
namespace {

// What each sign adds to a rank. Each outweighs all that follow it.
constexpr int kByStandardName = 16;
constexpr int kByAxisAttribute = 8;
constexpr int kByUnits = 4;
constexpr int kAsCoordinate = 2;
constexpr int kByName = 1;

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, text) > 0;
}

std::string Folded(std::string_view text) { return AsciiToLower(Trimmed(WithoutPadding(text))); }

/// The evidence in lowercase.
struct AxisSigns {
  std::string name, units, standard_name, axis, positive, axis_type;

  explicit AxisSigns(const AxisEvidence& evidence)
      : name(Folded(evidence.name.substr(evidence.name.rfind('/') + 1))),
        units(Folded(evidence.attributes[0])),
        standard_name(Folded(evidence.attributes[1])),
        axis(Folded(evidence.attributes[2])),
        positive(Folded(evidence.attributes[3])),
        axis_type(Folded(evidence.attributes[4])) {}

  /// What follows "degrees" in the units, such as "north" or nothing. "?" for other units.
  std::string Direction() const {
    std::string rest = units;
    std::erase_if(rest, [](char c) { return c == '_' || c == ' '; });
    for (const std::string_view word : {"decimaldegrees", "degrees", "degree", "deg"}) {
      if (rest.starts_with(word)) return rest.substr(word.size());
    }
    return rest.empty() ? "" : "?";
  }
};

int RankAsTime(const AxisSigns& signs, const AxisEvidence& evidence) {
  const bool has_units = evidence.holds_times || LooksLikeTimeUnits(evidence.attributes[0]) ||
                         signs.units.find(" since ") != std::string::npos;
  const bool has_standard_name = signs.standard_name == "time";
  const bool has_axis = signs.axis == "t" || signs.axis_type == "time";
  // Without a date to count from, a variable loses to every one that has it.
  const bool has_name = signs.name == "time";
  if (!has_units)
    return has_standard_name || has_axis || (has_name && evidence.is_coordinate) ? kByName : 0;
  if (signs.standard_name == "forecast_reference_time" && !has_axis) return kAsCoordinate;
  return kByUnits + (has_standard_name ? kByStandardName : 0) + (has_axis ? kByAxisAttribute : 0) +
         (evidence.is_coordinate ? kAsCoordinate : 0) + (has_name ? kByName : 0);
}

struct HorizontalAxis {
  std::string_view standard_name, short_name, letter, direction;
};

int RankAsHorizontal(const AxisSigns& signs, bool is_coordinate, const HorizontalAxis& axis) {
  const std::string direction = signs.Direction();
  const bool has_units = direction == axis.direction || direction == axis.direction.substr(0, 1);
  if (!has_units && !direction.empty()) return 0;
  if (signs.standard_name.starts_with("grid_") || signs.standard_name.starts_with("projection_"))
    return 0;
  const bool has_standard_name = signs.standard_name == axis.standard_name;
  const bool has_type = signs.axis_type == axis.short_name;
  const bool has_name = signs.name == axis.standard_name || signs.name == axis.short_name;
  // An `axis` alone may also be that of a projection.
  if (!has_standard_name && !has_type && !has_units && !has_name) return 0;
  return (has_standard_name ? kByStandardName : 0) +
         (has_type || signs.axis == axis.letter ? kByAxisAttribute : 0) +
         (has_units ? kByUnits : 0) + (is_coordinate ? kAsCoordinate : 0) +
         (has_name ? kByName : 0);
}

int RankAsVertical(const AxisSigns& signs, bool is_coordinate) {
  const bool has_standard_name =
      IsAnyOf(signs.standard_name, {"depth", "height", "altitude"}) ||
      (is_coordinate && IsAnyOf(signs.standard_name, {"air_pressure", "sea_water_pressure"}));
  const bool has_axis =
      signs.axis == "z" || IsAnyOf(signs.axis_type, {"height", "pressure", "geoz"});
  const bool has_units = IsAnyOf(signs.positive, {"up", "down"}) ||
                         (is_coordinate && IsAnyOf(signs.units, {"pa", "hpa", "bar", "mb", "mbar",
                                                                 "millibar", "dbar", "decibar"}));
  if (!has_standard_name && !has_axis && !has_units) return 0;
  return (has_standard_name ? kByStandardName : 0) + (has_axis ? kByAxisAttribute : 0) +
         (has_units ? kByUnits : 0) + (is_coordinate ? kAsCoordinate : 0);
}

}  // namespace

AxisMatch MatchAxis(const AxisEvidence& evidence) {
  const AxisSigns signs(evidence);
  const bool is_coordinate = evidence.is_coordinate;
  const int as_time = RankAsTime(signs, evidence);
  if (as_time > 0) return {Axis::kTime, as_time};
  const AxisMatch best = std::ranges::max(
      {AxisMatch{Axis::kLatitude,
                 RankAsHorizontal(signs, is_coordinate, {"latitude", "lat", "y", "north"})},
       AxisMatch{Axis::kLongitude,
                 RankAsHorizontal(signs, is_coordinate, {"longitude", "lon", "x", "east"})},
       AxisMatch{Axis::kVertical, RankAsVertical(signs, is_coordinate)}},
      {}, &AxisMatch::rank);
  return best.rank > 0 ? best : AxisMatch();
}

}  // namespace lance_nd::model
