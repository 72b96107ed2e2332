#pragma once

#include <functional>
#include <map>
#include <string>

#include "table/versions/history.h"

/// Lance's branches and detached versions. They borrow files of the table, without saying so in any
/// version of its history.
namespace lance_nd::table {

/// By name, with the version that each starts from: 0 if it starts from another branch.
Result<std::map<std::string, uint64_t>> ReadBranches(store::Store& store);

struct SideVersion {
  /// For a message, such as "the branch 'trial'".
  std::string label;
  /// Its files have their names from the table's root.
  Manifest manifest;
};

/// `history` must list all versions.
Status ForEachSideVersion(store::Store& store, const History& history, SchemaUse schema_use,
                          const std::function<Status(SideVersion)>& visit);

}  // namespace lance_nd::table
