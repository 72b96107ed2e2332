#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/text.h"

namespace lance_nd::netcdf {

/// With U+FFFD for each broken sequence, as Python's `errors="replace"` gives.
std::string ToUtf8(std::string_view bytes);

void AppendLatin1AsUtf8(std::string_view latin1, std::string& out);
/// None if a character is not in Latin-1.
std::optional<std::string> Utf8ToLatin1(std::string_view utf8);

inline std::string_view WithoutTrailingNuls(std::string_view text) {
  while (!text.empty() && text.back() == '\0') text.remove_suffix(1);
  return text;
}

/// Hands out names that are valid UTF-8 and distinct.
class UniqueNames {
 public:
  /// `wanted` if it is still free, else that with "_2", "_3" and so on.
  std::string Take(std::string_view wanted);
  /// Keeps `Take` from giving this name.
  void Reserve(std::string_view name) { last_numbers_.emplace(name, 1); }

 private:
  /// By name that is taken, so that the thousandth copy need not try all numbers.
  std::unordered_map<std::string, int> last_numbers_;
};

}  // namespace lance_nd::netcdf
