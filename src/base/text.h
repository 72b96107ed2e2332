#pragma once

#include <string>
#include <string_view>

namespace lance_nd {

bool IsAscii(std::string_view text);
bool IsUtf8(std::string_view text);

/// The text, with each byte that is not part of valid UTF-8 spelled "%XX".
std::string EscapeInvalidUtf8(std::string_view text);

}  // namespace lance_nd
