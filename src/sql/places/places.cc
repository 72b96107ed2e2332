#include "sql/places/places.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace lance_nd::sql {
namespace {

bool IsLongitude(double value) { return value >= kLeastLongitude && value <= kGreatestLongitude; }
bool IsLatitude(double value) { return std::abs(value) <= 90; }

/// How far a number may lie from a cell's value and still equal it in the cell's own type. So the
/// float32 25.1 is on a border at 25.1, and so is 334.9 on one at -25.1.
double RoundingOf(const DatumView& cells, double value) {
  constexpr double kOfArithmetic = 1e-12;
  const arrow::Type::type type = cells.type()->id();
  if (type != arrow::Type::FLOAT && type != arrow::Type::HALF_FLOAT) return kOfArithmetic;
  constexpr uint64_t kExponent = 0x7FF0'0000'0000'0000;
  const auto power_of_two = std::bit_cast<double>(std::bit_cast<uint64_t>(value) & kExponent);
  return power_of_two * (type == arrow::Type::FLOAT ? 0x1p-24 : 0x1p-11) + kOfArithmetic;
}

/// The part of a `PlaceBounds` that holds positions, if there is one.
std::optional<Box> BoxAt(Views in, int64_t row) {
  const Box box{std::max(in[0].Real(row), kLeastLongitude), std::max(in[1].Real(row), -90.0),
                std::min(in[2].Real(row), kGreatestLongitude), std::min(in[3].Real(row), 90.0)};
  return box.west <= box.east && box.south <= box.north ? std::optional(box) : std::nullopt;
}

}  // namespace

Result<NodePtr> Within(const PlaceBounds& bounds, std::shared_ptr<const Area> area) {
  return Map(arrow::boolean(), {bounds.west, bounds.south, bounds.east, bounds.north},
             [area = std::move(area)](Views in, int64_t row, CellWriter& out) {
               const std::optional<Box> box = BoxAt(in, row);
               if (!box) return out.Null();
               out.Boolean(area->Touches({box->west - RoundingOf(in[0], box->west),
                                          box->south - RoundingOf(in[1], box->south),
                                          box->east + RoundingOf(in[2], box->east),
                                          box->north + RoundingOf(in[3], box->north)}));
             });
}

Result<NodePtr> Distance(Nodes degrees) {
  for (size_t i = 0; i < degrees.size(); ++i) {
    if (!degrees[i]->value || degrees[i]->is_null()) continue;
    const double value = DatumView(degrees[i]->value).Real(0);
    if (i % 2 == 0 ? IsLongitude(value) : IsLatitude(value)) continue;
    return InvalidArgument("{} is no {}; the order is distance_km(lon, lat, lon0, lat0)", value,
                           i % 2 == 0 ? "longitude" : "latitude");
  }
  return Map(arrow::float64(), std::move(degrees), [](Views in, int64_t row, CellWriter& out) {
    const LonLat a{in[0].Real(row), in[1].Real(row)};
    const LonLat b{in[2].Real(row), in[3].Real(row)};
    const bool are_positions =
        IsLongitude(a.lon) && IsLatitude(a.lat) && IsLongitude(b.lon) && IsLatitude(b.lat);
    are_positions ? out.Real(DistanceKm(a, b)) : out.Null();
  });
}

Result<NodePtr> LeastDistance(const PlaceBounds& bounds, NodePtr lon, NodePtr lat) {
  // More than the rounding of a distance to the far side of the globe.
  constexpr double kMarginKm = 0.01;
  return Map(arrow::float64(),
             {bounds.west, bounds.south, bounds.east, bounds.north, std::move(lon), std::move(lat)},
             [](Views in, int64_t row, CellWriter& out) {
               const std::optional<Box> box = BoxAt(in, row);
               if (!box) return out.Null();
               out.Real(LeastDistanceKm(*box, {in[4].Real(row), in[5].Real(row)}) - kMarginKm);
             });
}

}  // namespace lance_nd::sql
