#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/util/string.h>

#include "base/errors.h"

namespace lance_nd::sql {

using arrow::internal::AsciiToLower;

/// Adds to an error the line of `source` that holds `offset`, and a caret. An error that already
/// has its place keeps it, so the innermost one wins.
Status Locate(const Status& status, std::string_view source, size_t offset);

/// User text made fit for a message: clipped, with control characters and invalid UTF-8 escaped.
std::string Printable(std::string_view text);

/// A name as one would write it in a predicate, fit for a message.
std::string SqlName(std::string_view name);

/// "; did you mean a or b?" with the candidates nearest to `name`, or nothing if none is near.
std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates);

/// The bytes in the UTF-8 character at the start of `text`, or 0 if it is not a valid one.
size_t CharacterSize(std::string_view text);

inline bool IsContinuationByte(char byte) { return static_cast<uint8_t>(byte) >> 6U == 0b10; }
inline bool IsAscii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

}  // namespace lance_nd::sql
