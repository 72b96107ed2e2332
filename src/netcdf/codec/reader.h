#pragma once

#include <string_view>

#include "base/errors.h"
#include "netcdf/codec/model.h"

/// Reading through libnetcdf, once a file is known to be complete. Only for the worker. These take
/// bytes and no path, which libnetcdf might take for a URL.
namespace lance_nd::netcdf {

Result<File> ReadClassic(std::string_view bytes);
Result<File> ReadNetcdf4(std::string_view bytes);

}  // namespace lance_nd::netcdf
