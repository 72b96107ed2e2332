// Takes its input as an area in WKT. Besides not failing, the answers for points and for the boxes
// around them must agree, since reads skip rows by those boxes.

#include <algorithm>

#include "base/bytes.h"
#include "findings.h"
#include "sql/places/area.h"

namespace lance_nd::sql {
namespace {

using fuzz::Require;

Box Around(LonLat point, double margin) {
  return {point.lon - margin, point.lat - margin, point.lon + margin, point.lat + margin};
}

void TryArea(const std::vector<Polygon>& polygons) {
  constexpr double kNear = 1e-6;
  const Area area(polygons);
  for (const Polygon& polygon : polygons) {
    const Ring& outline = polygon[0];
    Require(outline.size() > 3 && outline.back() == outline[0], "a ring is closed");
    const Area without_holes({{outline}});
    for (size_t i = 0; i + 2 < std::min<size_t>(outline.size(), 50); ++i) {
      const auto [lon, lat] = outline[i];
      for (const double shift : {-360.0, 0.0, 360.0}) {
        Require(without_holes.Touches(Around({lon + shift, lat}, kNear)),
                "an area has its corners");
      }
      const LonLat between{(lon + outline[i + 2].lon) / 2, (lat + outline[i + 2].lat) / 2};
      Require(
          !area.Touches(Around(between, kNear)) ||
              area.Touches({between.lon - 1, between.lat - 2, between.lon + 30, between.lat + 1}),
          "a box touches the area if a point in it does");
    }
  }
}

}  // namespace
}  // namespace lance_nd::sql

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  size_t place = 0;
  const auto polygons = lance_nd::sql::ParseWkt(lance_nd::AsText({data, size}), place);
  lance_nd::fuzz::Require(place <= size, "an error has its place in the text");
  if (lance_nd::fuzz::Accepted(polygons.status())) lance_nd::sql::TryArea(*polygons);
  return 0;
}
