#pragma once

#include <cstddef>

namespace lance_nd::netcdf {

/// Lets HDF5 read and write all of `ChunkCodecs()`, for which few installations have the plugins.
void RegisterFilters();

/// From now on a chunk is damaged if it unpacks to fewer bytes. HDF5 would make up the rest.
void ExpectChunkBytes(size_t bytes);

}  // namespace lance_nd::netcdf
