#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "model/record/file.h"

/// NetCDF-4, through libnetcdf. Only for the worker.
namespace lance_nd::netcdf {

/// Takes bytes and no path, which libnetcdf might take for a URL. `size_on_disk` is before any
/// gzip was undone.
Result<File> ReadNetcdf4(std::string_view bytes, int64_t size_on_disk);

/// `name` is a plain name for a new file in the working folder. Errors name `shown_path`.
Status WriteNetcdf4(const File& file, const std::string& name, std::string_view shown_path);

}  // namespace lance_nd::netcdf
