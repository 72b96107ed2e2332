#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "table/environment.h"

/// Lance's names for versions.
namespace lance_nd::table {

using Tags = std::map<std::string, uint64_t>;

std::string TagFileName(std::string_view name);

Result<std::vector<std::string>> ListTags(store::Store& store);
Result<Tags> ReadTags(store::Store& store);

/// Empty if there is no such tag. Takes any text.
Result<std::optional<uint64_t>> ReadTag(store::Store& store, std::string_view name);

/// Fails if the name is on another version. The caller must hold the version.
Status WriteTag(const Environment& environment, std::string_view name, uint64_t version);
Status RemoveTag(store::Store& store, std::string_view name);

}  // namespace lance_nd::table
