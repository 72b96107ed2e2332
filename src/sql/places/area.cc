#include "sql/places/area.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace lance_nd::sql {
namespace {

constexpr double kRadiansPerDegree = std::numbers::pi / 180;

LonLat CentreOf(const Box& box) { return {(box.west + box.east) / 2, (box.south + box.north) / 2}; }

bool EdgeMeets(LonLat a, LonLat b, const Box& box) {
  if (std::max(a.lon, b.lon) < box.west || std::min(a.lon, b.lon) > box.east ||
      std::max(a.lat, b.lat) < box.south || std::min(a.lat, b.lat) > box.north) {
    return false;
  }
  // It misses only if all corners of the box are on one side of it.
  const LonLat centre = CentreOf(box);
  const LonLat step{b.lon - a.lon, b.lat - a.lat};
  return 2 * std::abs(step.lon * (centre.lat - a.lat) - step.lat * (centre.lon - a.lon)) <=
         std::abs(step.lon) * (box.north - box.south) + std::abs(step.lat) * (box.east - box.west);
}

bool PassesEastOf(LonLat a, LonLat b, LonLat point) {
  return (a.lat > point.lat) != (b.lat > point.lat) &&
         point.lon < a.lon + (b.lon - a.lon) * (point.lat - a.lat) / (b.lat - a.lat);
}

}  // namespace

Area::IndexedRing::IndexedRing(Ring corners) : corners_(std::move(corners)) {
  const auto [west, east] = std::ranges::minmax(corners_, {}, &LonLat::lon);
  const auto [south, north] = std::ranges::minmax(corners_, {}, &LonLat::lat);
  bounds_ = {west.lon, south.lat, east.lon, north.lat};
  const auto edges = static_cast<uint32_t>(corners_.size() - 1);
  double climb = 0;
  for (uint32_t i = 0; i < edges; ++i) climb += std::abs(corners_[i + 1].lat - corners_[i].lat);
  // So an edge is in about two bands, however the ring winds.
  bands_.resize(1 + static_cast<size_t>(edges * ((north.lat - south.lat) / climb)));
  for (uint32_t i = 0; i < edges; ++i) {
    const auto [low, high] = std::minmax(corners_[i].lat, corners_[i + 1].lat);
    for (size_t band = BandOf(low), last = BandOf(high); band <= last; ++band)
      bands_[band].push_back(i);
  }
}

size_t Area::IndexedRing::BandOf(double lat) const {
  const double share =
      std::clamp((lat - bounds_.south) / (bounds_.north - bounds_.south), 0.0, 1.0);
  return std::min(static_cast<size_t>(share * static_cast<double>(bands_.size())),
                  bands_.size() - 1);
}

Area::Side Area::IndexedRing::SideOnMap(const Box& box) const {
  for (size_t band = BandOf(box.south), last = BandOf(box.north); band <= last; ++band) {
    for (const uint32_t i : bands_[band]) {
      if (EdgeMeets(corners_[i], corners_[i + 1], box)) return Side::kBorder;
    }
  }
  const LonLat centre = CentreOf(box);
  bool is_inside = false;
  for (const uint32_t i : bands_[BandOf(centre.lat)])
    is_inside = is_inside != PassesEastOf(corners_[i], corners_[i + 1], centre);
  return is_inside ? Side::kInside : Side::kOutside;
}

Area::Side Area::IndexedRing::SideOf(const Box& box) const {
  if (box.north < bounds_.south || box.south > bounds_.north) return Side::kOutside;
  // All longitudes meet at a pole.
  if (box.north >= 90 && bounds_.north >= 90) return Side::kBorder;
  if (box.south <= -90 && bounds_.south <= -90) return Side::kBorder;
  Side side = Side::kOutside;
  for (auto turns = static_cast<int>(std::ceil((bounds_.west - box.east) / 360));
       box.west + 360.0 * turns <= bounds_.east; ++turns) {
    const double shift = 360.0 * turns;
    side = std::max(side, SideOnMap({box.west + shift, box.south, box.east + shift, box.north}));
  }
  return side;
}

Area::Area(std::vector<Polygon> polygons) {
  for (Polygon& polygon : polygons) {
    std::vector<IndexedRing>& rings = polygons_.emplace_back();
    for (Ring& ring : polygon) rings.emplace_back(std::move(ring));
  }
}

bool Area::Touches(const Box& box) const {
  const auto swallows = [&](const IndexedRing& hole) { return hole.SideOf(box) == Side::kInside; };
  return std::ranges::any_of(polygons_, [&](const std::vector<IndexedRing>& rings) {
    return rings[0].SideOf(box) != Side::kOutside &&
           std::none_of(rings.begin() + 1, rings.end(), swallows);
  });
}

double DistanceKm(LonLat a, LonLat b) {
  constexpr double kEarthRadiusKm = 6371.0088;
  const auto haversine = [](double degrees) {
    const double sine = std::sin(degrees * kRadiansPerDegree / 2);
    return sine * sine;
  };
  const double of_angle =
      haversine(a.lat - b.lat) + std::cos(a.lat * kRadiansPerDegree) *
                                     std::cos(b.lat * kRadiansPerDegree) *
                                     haversine(std::remainder(a.lon - b.lon, 360));
  return 2 * kEarthRadiusKm * std::asin(std::sqrt(std::min(of_angle, 1.0)));
}

double LeastDistanceKm(const Box& box, LonLat to) {
  const double gap = std::max(
      std::abs(std::remainder(CentreOf(box).lon - to.lon, 360)) - (box.east - box.west) / 2, 0.0);
  // On the nearest meridian, it is the foot of the perpendicular or one of the ends.
  const double lat = to.lat * kRadiansPerDegree;
  const double foot = std::atan2(std::sin(lat), std::cos(lat) * std::cos(gap * kRadiansPerDegree));
  const auto from = [&](double on_meridian) { return DistanceKm({to.lon + gap, on_meridian}, to); };
  return std::min({from(std::clamp(foot / kRadiansPerDegree, box.south, box.north)),
                   from(box.south), from(box.north)});
}

}  // namespace lance_nd::sql
