#pragma once

#include "maintenance/copy/destination.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// What the source's purges have seen and let stay.
struct ClearedByPurges {
  std::function<bool(uint64_t version)> has_version;
  const WantedFiles& files;
};

/// If the source has been purged since the last copy, removes from the destination each version
/// that the purge removed or that holds a purged file. `source` is the source's latest version.
Status FollowPurges(const table::Snapshot& source, const ClearedByPurges& cleared,
                    Destination& destination);

/// Removes these versions, ascending, and the data files that are in no version.
Status RemoveFromCopy(std::vector<uint64_t> versions, Destination& destination);

/// Whether `version` holds a file that was purged from the table of `purged`.
Result<bool> HoldsPurgedFile(const table::Snapshot& version, store::Store& store,
                             const table::Manifest& purged);

}  // namespace lance_nd::maintenance
