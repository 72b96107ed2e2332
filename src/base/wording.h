#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// Amounts as messages show them.
namespace lance_nd {

std::string FormatSize(int64_t bytes);

/// "1 row", "2 rows".
std::string Counted(int64_t count, std::string_view noun);

}  // namespace lance_nd
