#pragma once

#include <string>

#include "base/errors.h"
#include "formats/netcdf/open_file.h"

namespace lance_nd::netcdf {

/// Writes the file as `partial_name` in the folder of `path`, flushes it, and renames it unless
/// `path` exists. `folder_bytes` is as in `ExportJob`. After an error the caller removes the
/// partial file. Changes the working folder meanwhile, so it is only for the worker.
Status Publish(const File& file, const std::string& path, size_t folder_bytes,
               const std::string& partial_name, const NextTile& next_tile);

}  // namespace lance_nd::netcdf
