#pragma once

#include <string>
#include <string_view>

/// The names that a search of a folder takes. They depend on the engine, and without one or with
/// one that is not known here, they are those of NetCDF files. Their letter case does not matter.
namespace lance_nd::archive {

/// The one engine whose sources are folders.
inline constexpr std::string_view kZarrEngine = "zarr";

bool HasSourceName(std::string_view name, std::string_view engine);

/// For example "GRIB files (.grib, .grb)".
std::string DescribeSourceNames(std::string_view engine);

/// The name for a source once it is a plain NetCDF file: without ".gz" or ".bz2", and with ".nc"
/// in place of another format's ending.
std::string NameAsNetcdf(std::string_view name);

}  // namespace lance_nd::archive
