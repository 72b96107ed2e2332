#pragma once

#include <span>

#include "base/errors.h"
#include "formats/netcdf/file_limits.h"
#include "formats/netcdf/open_file.h"
#include "lance_nd/dataset.h"
#include "model/record/parts.h"

namespace lance_nd::netcdf {

/// The file that a row with an encoding record came from, less the variables that the row lacks.
/// A record can ask for far more than the row holds; past `memory` bytes of values it is refused.
/// The variables named in `split` have their shapes in the row, and get no values here.
Result<File> Rebuild(const Dataset& dataset, int64_t memory = MemoryForValues(),
                     std::span<const std::string> split = {});

/// The stored values of a tile of one of those. `box` is of the row's variable.
Result<PackedTile> RebuildTile(File& file, std::string_view name, Box box,
                               const arrow::ArrayData& values,
                               const model::Corrections& corrections);

/// A CF NetCDF-4 file for a row without a record, from which xarray reads the row's values. The
/// variables named in `split` are of numbers or of bytes of a fixed size, and get no values here.
Result<File> EncodeAfresh(const Dataset& dataset, std::span<const std::string> split = {});

/// These add to a rebuilt file what another writer has added to its row, or renamed in it. The file
/// becomes NetCDF-4 if its own format cannot hold that.
Status AddAfresh(std::span<const Variable* const> variables, File& file);
Status AddAfresh(const std::vector<Attribute>& row, Format& format,
                 std::vector<FileAttribute>& attrs);

}  // namespace lance_nd::netcdf
