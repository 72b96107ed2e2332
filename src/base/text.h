#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <arrow/util/string.h>

namespace lance_nd {

using arrow::internal::AsciiToLower;
using arrow::internal::AsciiToUpper;

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }
inline bool IsLetterOrDigit(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
inline bool IsAsciiByte(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
inline bool IsContinuationByte(char byte) { return static_cast<uint8_t>(byte) >> 6U == 0b10; }

bool IsAscii(std::string_view text);
bool IsUtf8(std::string_view text);

/// The bytes in the UTF-8 character at the start of `text`, or 0 if it is not a valid one.
size_t CharacterSize(std::string_view text);

/// The text, with each byte that is not part of valid UTF-8 spelled "%XX".
std::string EscapeInvalidUtf8(std::string_view text);

/// At most `most_bytes` from the start, without a part of a UTF-8 character at the end.
std::string_view Clipped(std::string_view text, size_t most_bytes);

/// Without ASCII white space at either end.
std::string_view Trimmed(std::string_view text);

/// Empty unless all of the text is a decimal number that `T` holds.
template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace lance_nd
