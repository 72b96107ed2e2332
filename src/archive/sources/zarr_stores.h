#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "archive/sources/found_file.h"
#include "archive/sources/patterns.h"

/// A Zarr store is a folder, or a prefix in a bucket, that counts as one file.
namespace lance_nd::archive {

/// The files in a store, by their paths from its top.
using StoreMembers = std::map<std::string, FoundFile>;

/// A folder is a store if it has Zarr's metadata. One whose name ends in ".zarr" is too, so that a
/// damaged store fails rather than vanishes.
bool IsZarrStore(const std::filesystem::path& folder);

/// The stores that a pattern covers among the objects below its root, by their paths from there.
/// Leaves in `objects` those that lie in none.
Result<std::map<std::string, StoreMembers>> GroupIntoStores(
    const Pattern& pattern, std::vector<store::ListedFile>& objects);

Result<StoreMembers> ListMembers(const FoundFile& store, const StorageOptions& storage);

/// Gives a store the size of all its members, their latest times, and a stamp that follows theirs.
void SumUpStore(const StoreMembers& members, FoundFile& store);

}  // namespace lance_nd::archive
