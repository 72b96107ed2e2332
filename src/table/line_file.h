#pragma once

#include <string>
#include <vector>

#include "store/store.h"

/// Small text files that belong to no version, and are replaced whole. The last line is a checksum.
namespace lance_nd::table {

using Lines = std::vector<std::string>;

/// Empty if the content does not match its checksum.
std::optional<Lines> ParseLines(std::string_view content);
std::string JoinLines(const Lines& lines);

Result<Lines> ReadLines(store::Store& store, const std::string& name);

/// Durably. It writes nothing if the file has these lines already.
Status WriteLines(store::Store& store, const std::string& name, const Lines& lines);

}  // namespace lance_nd::table
