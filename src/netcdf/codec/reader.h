#pragma once

#include <string_view>

#include "base/errors.h"
#include "netcdf/codec/model.h"

/// Reading NetCDF-4 through libnetcdf. Only for the worker. It takes
/// bytes and no path, which libnetcdf might take for a URL.
namespace lance_nd::netcdf {

Result<File> ReadNetcdf4(std::string_view bytes);

}  // namespace lance_nd::netcdf
