#pragma once

#include <string>
#include <string_view>

#include "base/errors.h"
#include "netcdf/codec/model.h"

/// NetCDF-4, through libnetcdf. Only for the worker.
namespace lance_nd::netcdf {

/// `name` is a plain name for a new file in the working folder. Errors name `shown_path`.
Status WriteNetcdf4(const File& file, const std::string& name, std::string_view shown_path);

}  // namespace lance_nd::netcdf
