#pragma once

#include <string>
#include <string_view>

#include "base/errors.h"
#include "lance_nd/describe.h"

/// A description as a page of HTML, which loads nothing from anywhere.
namespace lance_nd::report {

/// One element, for a notebook. `filter` is that of the description.
Result<std::string> PageElement(const Table& table, const Description& description,
                                std::string_view filter);

/// Writes a whole document around that element. It replaces no file but such a page.
Status SavePage(std::string_view element, const std::string& path);

}  // namespace lance_nd::report
