#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lance_nd::cli {

/// Splits at the commas that are in no quotes or brackets, and leaves out empty items.
std::vector<std::string> SplitList(std::string_view text);

}  // namespace lance_nd::cli
