#pragma once

#include <string>
#include <string_view>

#include "formats/netcdf/open_file.h"

namespace lance_nd::netcdf {

/// Where libnetcdf has put a variable. `group` begins and ends with a slash.
struct DatasetName {
  std::string group, name;
};

/// Gives values to variables of a NetCDF-4 file that libnetcdf has defined and closed: first to
/// those that have them in `file`, and then the tiles. An error names `shown_path`.
Status WriteTiles(const File& file, const std::map<size_t, DatasetName>& variables,
                  const NextTile& next_tile, const std::string& name, std::string_view shown_path);

}  // namespace lance_nd::netcdf
