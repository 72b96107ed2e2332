#pragma once

#include <string_view>

#include "table/versions/history.h"

/// A cleanup frees version numbers, so a slow writer can create a manifest whose number has been
/// used before. To tell such a stray from a version, the table's metadata lists our last commits.
namespace lance_nd::table {

/// Lists `next`, after the commits that `previous` lists.
void ExtendLineage(const Manifest* previous, std::string_view token, Manifest& next);

bool IsSameCommit(const Manifest& ours, const Manifest& other);

/// The token of the first commit that the table knows of, which all later versions carry. It tells
/// tables apart once a cleanup has removed the versions that they might share. May be empty.
std::string OriginOf(const Manifest& manifest);

enum class Descent {
  kDescends,
  /// It lists another commit with that number.
  kFromRival,
  /// Its list reaches back that far, and has no commit with that number.
  kFromOtherWriter,
  kUnknown,
};

/// Whether a later version comes from a commit of ours.
Descent DescentOf(const Manifest& later, const Manifest& ours);

/// `VersionNotFound` if the next version that there is proves this manifest to be a stray.
Status CheckIsNoStray(store::Store& store, const History& history, const Manifest& manifest);

}  // namespace lance_nd::table
