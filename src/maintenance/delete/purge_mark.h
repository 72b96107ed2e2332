#pragma once

#include <span>
#include <string_view>

#include "table/versions/history.h"

/// A purge can take away the very names that its predicate uses. It then leaves a mark, so that the
/// same command can finish it after an interruption, while a mistyped name stays an error.
namespace lance_nd::maintenance {

/// `versions` are those that the purge goes on to remove, ascending.
void MarkPurge(std::string_view predicate, std::span<const uint64_t> versions,
               table::Manifest& next);
void UnmarkPurge(table::Manifest& next);

/// Whether the last purge had this predicate, and has removed its versions.
bool HasBeenPurged(std::string_view predicate, const table::Manifest& latest,
                   const table::History& history);

/// Adds to the record of the versions that purges have removed, by which copies follow them.
void NotePurgedVersions(std::span<const uint64_t> versions, table::Manifest& next);
void CarryPurgedVersions(const table::Manifest& latest, table::Manifest& next);
Ranges PurgedVersions(const table::Manifest& manifest);

/// Takes out that record and the mark, for a table that starts a history of its own.
void ForgetPurgedVersions(table::Manifest& next);

}  // namespace lance_nd::maintenance
