#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/errors.h"

/// What the first bytes of a file tell, other than a classic header. Safe on any bytes.
namespace lance_nd::netcdf {

bool LooksLikeHdf5(std::string_view bytes);

/// Where the superblock says that the file ends. None if that is left to HDF5.
std::optional<uint64_t> DeclaredHdf5Size(std::string_view start);

/// Fails if the superblock declares more bytes than there are.
Status CheckHdf5Complete(std::string_view bytes);

/// Says what bytes that are neither classic NetCDF nor HDF5 seem to be.
Status NotNetcdf(std::string_view bytes);

}  // namespace lance_nd::netcdf
