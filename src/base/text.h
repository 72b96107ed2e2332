#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace lance_nd {

bool IsAscii(std::string_view text);
bool IsUtf8(std::string_view text);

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
