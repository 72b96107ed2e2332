#pragma once

#include <cstdint>

#include "model/record/structure_limits.h"

/// How many values a NetCDF file may hold. See docs/limits.md.
namespace lance_nd::netcdf {

/// Refuses a variable that no cell can hold, before any of its values is read.
Status CheckFitsInCell(const File& file, const FileVariable& variable);

/// About what the values will take once they are decoded.
int64_t BytesOnceDecoded(const File& file, const FileVariable& variable);

/// The most values that one file may bring: half of the memory, since a worker and its host both
/// hold them.
int64_t MemoryForValues();
Status CheckFitsInMemory(int64_t value_bytes, int64_t memory = MemoryForValues());

/// The most values that a NetCDF-4 file of this size can be believed to hold.
int64_t PlausibleValueBytes(int64_t file_bytes);
Status CheckPlausible(int64_t file_bytes, int64_t bytes_at_once, int64_t all_bytes);

}  // namespace lance_nd::netcdf
