#pragma once

#include <array>
#include <optional>
#include <utility>

namespace lance_nd::read {

/// Finds the stretch of the globe that holds some longitudes, however they are counted.
class LongitudeCover {
 public:
  LongitudeCover() { cells_.fill({kNowhere, -kNowhere}); }

  void Add(double longitude);
  /// All from `west` eastwards to `east`, which are normalized.
  void AddStretch(double west, double east);

  /// West and east, from -180 to 180. It crosses the date line, with west above east, only if that
  /// makes it much narrower.
  std::optional<std::pair<double, double>> Bounds() const;

  /// From -180 to 180.
  static double Normalized(double longitude);
  /// `Bounds` for the one stretch, which is at most half of the globe.
  static std::pair<double, double> BoundsOfStretch(double west, double east);

 private:
  static constexpr double kNowhere = 1000;

  void Cover(double west, double east);

  /// The least and greatest longitude within each degree.
  std::array<std::pair<double, double>, 361> cells_;
};

}  // namespace lance_nd::read
