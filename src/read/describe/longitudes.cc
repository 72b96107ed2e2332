#include "read/describe/longitudes.h"

#include <algorithm>
#include <cmath>

namespace lance_nd::read {

double LongitudeCover::Normalized(double longitude) {
  if (std::abs(longitude) <= 180) return longitude;
  // The rounding keeps 350.1 from becoming -9.899999999999977.
  constexpr double kPrecision = 1e10;
  return std::round(std::remainder(longitude, 360) * kPrecision) / kPrecision;
}

std::pair<double, double> LongitudeCover::BoundsOfStretch(double west, double east) {
  west = Normalized(west);
  east = Normalized(east);
  if (west > east && west == 180) return {-180, east};
  if (west > east && east == -180) return {west, 180};
  return {west, east};
}

void LongitudeCover::Cover(double west, double east) {
  const auto last = static_cast<int>(east + 180);
  for (auto cell = static_cast<int>(west + 180); cell <= last; ++cell) {
    auto& [low, high] = cells_[cell];
    low = std::min(low, std::clamp(cell - 180.0, west, east));
    high = std::max(high, std::clamp(cell - 179.0, west, east));
  }
}

void LongitudeCover::Add(double longitude) {
  longitude = Normalized(longitude);
  Cover(longitude, longitude);
}

void LongitudeCover::AddStretch(double west, double east) {
  if (west <= east) return Cover(west, east);
  Cover(west, 180);
  Cover(-180, east);
}

std::optional<std::pair<double, double>> LongitudeCover::Bounds() const {
  // Data all round the globe has a widest gap somewhere, but users expect -180 to 180 for it.
  constexpr double kDegreesWorthCrossing = 45;
  std::optional<std::pair<double, double>> plain;
  std::pair<double, double> widest_gap = {0, 0};
  for (const auto& [low, high] : cells_) {
    if (low > high) continue;
    if (!plain) plain = {low, low};
    if (low - plain->second > widest_gap.second - widest_gap.first)
      widest_gap = {plain->second, low};
    plain->second = high;
  }
  if (!plain) return plain;
  const double gap_at_date_line = plain->first + 360 - plain->second;
  if (widest_gap.second - widest_gap.first < gap_at_date_line + kDegreesWorthCrossing) return plain;
  return BoundsOfStretch(widest_gap.second, widest_gap.first);
}

}  // namespace lance_nd::read
