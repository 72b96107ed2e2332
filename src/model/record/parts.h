#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/tiling.h"
#include "model/record/file.h"

/// How the rows of a split file look. The *head* has all attributes and the small variables, and a
/// stand-in of one null for each large variable. Each further part has one tile of a large
/// variable. See docs/format.md.
namespace lance_nd::model {

/// An attribute of the row, and of each large variable.
inline constexpr std::string_view kPart = "lance_nd_part";
/// Attributes of a tile, where the head's record does not lead back to its stored values.
inline constexpr std::string_view kPartMissing = "lance_nd_part_missing";
inline constexpr std::string_view kPartFixes = "lance_nd_part_fixes";

inline bool IsAboutParts(std::string_view attribute) {
  return attribute == kPart || attribute == kPartMissing || attribute == kPartFixes;
}

/// Where a large variable lies.
struct TiledVariable {
  /// The number of the part that has its first tile. The others follow in order.
  int64_t first_part = 0;
  Tiling tiling;

  /// The value of `kPart` in the stand-in.
  std::vector<int64_t> ToNumbers() const;
  /// None unless these describe a variable within so many parts.
  static std::optional<TiledVariable> FromNumbers(std::span<const int64_t> numbers, int64_t parts);
};

/// As `netcdf::Coding` has them. `missing` is empty where the head's holds.
struct Corrections {
  std::string missing, fixes;

  bool empty() const { return missing.empty() && fixes.empty(); }
  /// Turns the head's coding into the tile's.
  Status ApplyTo(netcdf::Coding& coding) const;
};

}  // namespace lance_nd::model
