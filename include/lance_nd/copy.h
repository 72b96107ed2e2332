#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/control.h"
#include "lance_nd/table.h"

namespace lance_nd {

struct CopyOptions {
  /// Copies this version alone, without deleted rows, replaced values or standing rules. A handle
  /// that is checked out does the same for its own version.
  std::optional<VersionRef> at;
  /// How to reach the destination.
  StorageOptions storage;
  /// Progress counts bytes. A copy that is stopped keeps the files that have arrived.
  Control control;
  bool dry_run = false;
  /// For the version that a copy of one version makes. A copy of all makes none of its own.
  CommitNote note;
};

struct CopyResult {
  /// The newest version that the destination has of the source, by its number there.
  uint64_t version = 0;
  /// Manifests and tags count too. A dry run estimates the bytes of fragments that it must rewrite.
  int64_t files_copied = 0;
  int64_t bytes_copied = 0;
  int64_t versions_copied = 0;
  /// What went from the destination because the source was purged.
  std::vector<uint64_t> purged_versions;
  std::vector<std::string> tags_removed;
  /// The source no longer had these at the time of its purge. None holds a purged file, but they
  /// may hold other rows that the purge would have matched. A purge of the destination settles it.
  std::vector<uint64_t> unjudged_versions;
  std::vector<std::string> warnings;
};

/// Makes `destination` a copy of all versions and tags that the table has now. It sends only what
/// is missing there, and checks each file on the way. The destination is sound at every moment, so
/// the same call finishes a copy that was interrupted.
///
/// It is `InvalidArgument` if the destination holds other files, or has a history of its own. It is
/// `Corrupt` if some versions are damaged; the others have then been copied.
arrow::Result<CopyResult> Copy(const Table& table, std::string_view destination,
                               const CopyOptions& options = {});

}  // namespace lance_nd
