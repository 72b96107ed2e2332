#pragma once

namespace lance_nd::netcdf {

/// Lets HDF5 read and write all of `ChunkCodecs()`, for which few installations have the plugins.
void RegisterFilters();

}  // namespace lance_nd::netcdf
