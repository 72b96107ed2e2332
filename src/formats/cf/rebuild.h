#pragma once

#include <span>

#include "base/errors.h"
#include "formats/netcdf/file_limits.h"
#include "lance_nd/dataset.h"
#include "model/record/file.h"

namespace lance_nd::netcdf {

/// The file that a row with an encoding record came from, less the variables that the row lacks.
/// A record can ask for far more than the row holds; past `memory` bytes of values it is refused.
Result<File> Rebuild(const Dataset& dataset, int64_t memory = MemoryForValues());

/// A CF NetCDF-4 file for a row without a record, from which xarray reads the row's values.
Result<File> EncodeAfresh(const Dataset& dataset);

/// These add to a rebuilt file what another writer has added to its row, or renamed in it. The file
/// becomes NetCDF-4 if its own format cannot hold that.
Status AddAfresh(std::span<const Variable* const> variables, File& file);
Status AddAfresh(const std::vector<Attribute>& row, Format& format,
                 std::vector<FileAttribute>& attrs);

}  // namespace lance_nd::netcdf
