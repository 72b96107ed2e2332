#pragma once

#include <cstdint>

#include <arrow/array/data.h>

#include "base/range.h"

namespace lance_nd::model {

/// The bytes of the longest of these texts. Quality flags are as many as values, so it is quick.
int32_t LongestText(const arrow::ArrayData& texts, Range range);

}  // namespace lance_nd::model
