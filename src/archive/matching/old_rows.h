#pragma once

#include "archive/matching/matching.h"

namespace lance_nd::archive {

/// Rows of 0.1 and of the Rust project have no checksum. Where the path, time and size of one fit
/// no file, this decodes the files that it may be from, and gives it the checksum of one that is
/// equal.
Status GiveChecksumsToOldRows(const table::Snapshot& snapshot, const SearchArea& area,
                              const IngestOptions& options, std::vector<KnownRow>& rows,
                              const std::vector<KnownFile>& files);

}  // namespace lance_nd::archive
