#pragma once

#include <algorithm>
#include <cstdint>

#include <arrow/array/data.h>

#include "base/range.h"

namespace lance_nd::model {

/// The bytes of the longest of these texts. Quality flags are as many as values, so it is quick.
inline int32_t LongestText(const arrow::ArrayData& texts, Range range) {
  constexpr int kGroup = 64;
  const auto* offsets = texts.GetValues<int32_t>(1);
  int32_t longest = 0;
  int64_t at = range.begin;
  for (; range.end - at >= kGroup; at += kGroup) {
    // The compiler vectorises a loop of a fixed length.
    for (int i = 0; i < kGroup; ++i)
      longest = std::max(longest, offsets[at + i + 1] - offsets[at + i]);
  }
  for (; at < range.end; ++at) longest = std::max(longest, offsets[at + 1] - offsets[at]);
  return longest;
}

}  // namespace lance_nd::model
