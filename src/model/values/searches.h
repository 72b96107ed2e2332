#pragma once

#include <cstdint>
#include <span>

#include <arrow/array/data.h>

#include "base/range.h"

// Searches that go through every value of a variable, and so use the widest instructions.

namespace lance_nd::model {

/// The bytes of the longest of these texts.
int32_t LongestText(const arrow::ArrayData& texts, Range range);

/// Sets a bit for each text that is just this character, as a quality flag is, and clears the
/// others. It writes whole words.
void MarkCharacter(const arrow::ArrayData& texts, char wanted, uint64_t* bitmap);

bool HasValue(std::span<const float> values, float wanted);

}  // namespace lance_nd::model
