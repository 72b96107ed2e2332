#pragma once

#include <string>

namespace lance_nd::netcdf {

/// The absolute, normalised location of a file, however its path was spelled.
std::string SourceUri(const std::string& path);

}  // namespace lance_nd::netcdf
