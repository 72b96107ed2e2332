#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/errors.h"

/// Physical units, as UDUNITS-2 and the habits of the field read them.
namespace lance_nd::model {

struct Units {
  /// Without blanks around it. Empty if there are none.
  std::string spelling;
  /// The variable is a salinity, for which `1`, `1e-3` and `psu` are the same.
  bool of_salinity = false;

  auto operator<=>(const Units&) const = default;
};

/// Whether it matters to the meaning of these units that a variable is a salinity.
bool MayBeSalinityUnits(std::string_view spelling);
/// For a variable's name, `standard_name` or `long_name`.
bool NamesSalinity(std::string_view name);

enum class UnitsRelation { kSame, kDifferent, kUnknown };

/// Unknown if one of them does not parse. Fails only if the database of units cannot be read.
Result<UnitsRelation> CompareUnits(const Units& first, const Units& second);

/// Converts values in place.
using UnitsConverter = std::function<void(std::span<double>)>;

/// None if they are not of one quantity, and an empty function if they are the same.
Result<std::optional<UnitsConverter>> FindConverter(const Units& from, const Units& to);

Result<bool> AreKnownUnits(const Units& units);

}  // namespace lance_nd::model
