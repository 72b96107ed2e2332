#pragma once

#include "base/errors.h"
#include "lance_nd/dataset.h"
#include "netcdf/codec/model.h"

namespace lance_nd::netcdf {

/// The file that a row with an encoding record came from, less the variables that the row lacks.
Result<File> Rebuild(const Dataset& dataset);

/// A CF NetCDF-4 file for a row without a record, from which xarray reads the row's values.
Result<File> EncodeAfresh(const Dataset& dataset);

}  // namespace lance_nd::netcdf
