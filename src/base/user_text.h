#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/util/string.h>

/// Users' names and texts in messages.
namespace lance_nd {

using arrow::internal::AsciiToLower;

/// With control characters and invalid UTF-8 escaped.
std::string Escape(std::string_view text);
/// Escaped and clipped.
std::string Printable(std::string_view text);

/// A name as one would write it in a predicate, fit for a message.
std::string SqlName(std::string_view name);
/// The literal for exactly this text. It is neither escaped nor clipped.
std::string SqlText(std::string_view text);

/// "; did you mean a or b?" with the candidates nearest to `name`, or nothing if none is near.
std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates);

/// The bytes in the UTF-8 character at the start of `text`, or 0 if it is not a valid one.
size_t CharacterSize(std::string_view text);

inline bool IsContinuationByte(char byte) { return static_cast<uint8_t>(byte) >> 6U == 0b10; }
inline bool IsAsciiByte(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

}  // namespace lance_nd
