#pragma once

#include <cstdint>

#include <arrow/array/data.h>

#include "base/range.h"

// Searches that go through every value of a variable, and so use the widest instructions.

namespace lance_nd::model {

/// The bytes of the longest of these texts.
int32_t LongestText(const arrow::ArrayData& texts, Range range);

/// Sets a bit for each text that is just this character, as a quality flag is, and clears the
/// others. It writes whole words.
void MarkCharacter(const arrow::ArrayData& texts, char wanted, uint64_t* bitmap);

/// The first from `begin` on that is `wanted`, or `end`. `T` is any number that Arrow has.
template <typename T>
int64_t FindValue(const T* values, int64_t begin, int64_t end, T wanted);

}  // namespace lance_nd::model
