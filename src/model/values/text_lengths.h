#pragma once

#include <cstdint>

#include <arrow/array/data.h>

#include "base/range.h"
#include "file/encodings/kernels.h"

namespace lance_nd::model {

/// The bytes of the longest of these texts. Quality flags are as many as values, so it is quick.
inline int32_t LongestText(const arrow::ArrayData& texts, Range range) {
  if (range.size() == 0) return 0;
  const int32_t* offsets = texts.GetValues<int32_t>(1);
  return file::LargestStep({offsets + range.begin, offsets + range.end + 1});
}

}  // namespace lance_nd::model
