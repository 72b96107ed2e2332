#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/errors.h"

/// Files that were compressed as a whole, by gzip or bzip2.
namespace lance_nd::netcdf {

bool LooksCompressed(std::string_view bytes);

/// Gives the content of a NetCDF file to `take`, piece by piece. Stops early if what has come is
/// not NetCDF, or is much longer than it declares. `CapacityError` if it is, or declares,
/// `most_bytes` or more.
Status Unpack(std::string_view bytes, int64_t most_bytes,
              const std::function<Status(std::string_view)>& take);

}  // namespace lance_nd::netcdf
