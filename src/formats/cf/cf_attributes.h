#pragma once

#include <optional>
#include <string>

#include "model/record/file.h"
#include "model/time/time_units.h"

namespace lance_nd::netcdf {

/// As Python's netCDF4 shows it: valid UTF-8 without NULs. None unless `attr` is there and is one
/// text.
std::optional<std::string> TextOf(const FileAttribute* attr);

/// Moves an attribute, if it is there, out of the row.
inline void Move(FileAttribute* attr, Place place = Place::kEncoding) {
  if (attr != nullptr) attr->place = place;
}

/// Each fill value costs a pass over the values, so a variable with more is not decoded.
inline constexpr size_t kMaxFillValues = 256;

/// The attributes of a variable that steer its decoding; null where it has none.
struct CfAttributes {
  explicit CfAttributes(FileVariable& variable);

  bool has_mask() const { return fill_value != nullptr || missing_value != nullptr; }
  bool has_packing() const { return scale_factor != nullptr || add_offset != nullptr; }
  /// xarray takes all units with "since" for times, and fails on those that are none.
  bool has_time_units() const {
    return units_text.find("since") != std::string::npos || model::LooksLikeTimeUnits(units_text);
  }

  FileAttribute* fill_value = nullptr;
  FileAttribute* missing_value = nullptr;
  FileAttribute* scale_factor = nullptr;
  FileAttribute* add_offset = nullptr;
  FileAttribute* is_unsigned = nullptr;
  FileAttribute* text_encoding = nullptr;
  FileAttribute* dtype = nullptr;
  FileAttribute* units = nullptr;
  FileAttribute* calendar = nullptr;
  FileAttribute* bounds = nullptr;
  FileAttribute* coordinates = nullptr;
  FileAttribute* least_significant_digit = nullptr;

  /// The variable's own, or for time bounds those of their axis.
  std::string units_text;
  std::optional<std::string> calendar_text;
};

}  // namespace lance_nd::netcdf
