#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"

/// Portable 32-bit Roaring bitmaps, in which Lance lists rows and fragments.
namespace lance_nd::table {

/// `Invalid` if it is no bitmap, or has more than `most` members.
Result<std::vector<uint32_t>> ParseBitmap(ByteSpan content, size_t most);

std::string SerializeBitmap(std::span<const uint32_t> members);

}  // namespace lance_nd::table
