#pragma once

#include <string>
#include <string_view>

namespace lance_nd::store {

/// Spells every byte as "%XX" but for letters, digits, "-._~" and those in `kept`.
std::string PercentEncode(std::string_view text, std::string_view kept = "");

/// A "%" without two hexadecimal digits stands for itself, and so does "+".
std::string PercentDecode(std::string_view text);

}  // namespace lance_nd::store
