#pragma once

#include "maintenance/copy/destination.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// `Copy`, for callers that bring their own store, clock or retry delay.
Result<CopyResult> CopyTable(const Table& table, const table::Environment& destination,
                             const CopyOptions& options);

/// One try at each of the two kinds. `latest` is the source's latest version. `VersionNotFound`
/// means that a cleanup has taken the newest version to copy.
Status CopyAllVersions(const table::Snapshot& latest, Destination& destination);
Status CopyOneVersion(const table::SnapshotPointer& version, const table::Snapshot& latest,
                      Destination& destination);

/// `cause` is the first damage that was found.
Status DamageNotCopied(const store::Store& source, std::string_view what, const Status& cause);

}  // namespace lance_nd::maintenance
