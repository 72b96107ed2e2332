#pragma once

#include <cstdint>

#include "model/record/structure_limits.h"

/// How many values a NetCDF file may hold. See docs/limits.md.
namespace lance_nd::netcdf {

/// Refuses a variable that no cell can hold, before any of its values is read.
Status CheckFitsInCell(const File& file, const FileVariable& variable);

/// About what the values will take once they are decoded. Checks that each variable fits in a cell.
Result<int64_t> BytesOnceDecoded(const File& file);

/// The most values that one file may bring: half of the memory, since a worker and its host both
/// hold them.
int64_t MemoryForValues();
Status CheckFitsInMemory(int64_t value_bytes, int64_t memory = MemoryForValues());

/// The most values that a NetCDF-4 file of this size can be believed to hold.
int64_t PlausibleValueBytes(int64_t file_bytes);

}  // namespace lance_nd::netcdf
