#pragma once

#include <string>
#include <string_view>
#include <vector>

/// From where rows say that they came from, which can be any text, to the names of their files.
namespace lance_nd::archive {

/// A path or URI as names with "/" between them, none of which can lead anywhere else or is too
/// long for a file system. Empty if there is no such name in it.
std::string PlainPath(std::string_view source);

/// Turns plain paths into distinct ones below the folder that they have in common.
void MakeExportNames(std::vector<std::string>& paths);

}  // namespace lance_nd::archive
