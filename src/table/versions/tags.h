#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lance_nd/control.h"
#include "table/environment.h"

/// Lance's names for versions.
namespace lance_nd::table {

using Tags = std::map<std::string, uint64_t>;

struct Tag {
  uint64_t version = 0;
  CommitNote note;
};

std::string TagFileName(std::string_view name);

Result<std::vector<std::string>> ListTags(store::Store& store);
Result<Tags> ReadTags(store::Store& store);
Result<std::map<std::string, Tag>> ReadTagsWithNotes(store::Store& store);

/// Empty if there is no such tag. Takes any text.
Result<std::optional<uint64_t>> ReadTag(store::Store& store, std::string_view name);

/// Fails if the name is on another version, or has another message. The caller must hold the
/// version.
Status WriteTag(const Environment& environment, std::string_view name, uint64_t version,
                const CommitNote& note = {});
Status RemoveTag(store::Store& store, std::string_view name);

/// The dry runs of those two.
Status CheckCanWriteTag(store::Store& store, std::string_view name, const Tag& tag);
Status CheckHasTag(store::Store& store, std::string_view name);

}  // namespace lance_nd::table
