#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <arrow/type_fwd.h>

#include "base/errors.h"

namespace lance_nd::netcdf {

bool LooksGzipped(std::string_view bytes);

/// Inflates a NetCDF file to less than `most_bytes`. Stops early if what has come is not NetCDF,
/// declares more than that, or is much longer than it declares.
Result<std::shared_ptr<arrow::Buffer>> Gunzip(std::string_view bytes, int64_t most_bytes);

}  // namespace lance_nd::netcdf
