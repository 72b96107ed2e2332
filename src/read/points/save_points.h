#pragma once

#include <cstdint>
#include <string_view>

#include <arrow/type_fwd.h>

#include "base/errors.h"

namespace lance_nd::read {

/// `SavePoints` for all formats but NetCDF.
Result<int64_t> SaveFlatPoints(arrow::RecordBatchReader& points, std::string_view path);

}  // namespace lance_nd::read
