#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "formats/netcdf/open_file.h"

/// NetCDF-4, through libnetcdf. Only for the worker.
namespace lance_nd::netcdf {

/// Takes bytes and no path, which libnetcdf might take for a URL.
Result<std::unique_ptr<OpenFile>> OpenNetcdf4(std::string_view bytes);

/// `name` is a plain name for a new file in the working folder. Errors name `shown_path`.
Status WriteNetcdf4(const File& file, const std::string& name, std::string_view shown_path,
                    const NextTile& next_tile);

}  // namespace lance_nd::netcdf
