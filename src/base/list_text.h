#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lance_nd {

/// Splits at the commas that are in no quotes or brackets, and leaves out empty items.
void AddListItems(std::string_view text, std::vector<std::string>& items);

}  // namespace lance_nd
