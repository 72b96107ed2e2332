#pragma once

#include <cstdint>
#include <vector>

#include "sql/places/wkt.h"

namespace lance_nd::sql {

/// In degrees, with its borders. `west` is not above `east`.
struct Box {
  double west, south, east, north;
};

/// Polygons with their borders, whose edges are straight on a map of longitude and latitude. The
/// map repeats every 360 degrees.
class Area {
 public:
  explicit Area(std::vector<Polygon> polygons);

  /// Whether they have a position in common.
  bool Touches(const Box& box) const;

 private:
  enum class Side { kOutside, kBorder, kInside };

  /// Finds the edges at a latitude without a look at all the others.
  class IndexedRing {
   public:
    explicit IndexedRing(Ring corners);
    Side SideOf(const Box& box) const;

   private:
    size_t BandOf(double lat) const;
    Side SideOnMap(const Box& box) const;

    Ring corners_;
    Box bounds_{};
    /// The edges that reach into each band of latitudes, by their first corners.
    std::vector<std::vector<uint32_t>> bands_;
  };

  std::vector<std::vector<IndexedRing>> polygons_;
};

/// Along a great circle of a sphere with the Earth's mean radius.
double DistanceKm(LonLat a, LonLat b);
/// From the nearest position in the box.
double LeastDistanceKm(const Box& box, LonLat to);

}  // namespace lance_nd::sql
