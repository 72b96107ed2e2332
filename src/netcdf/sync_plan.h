#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "lance_nd/netcdf.h"
#include "maintenance/row_sources.h"
#include "netcdf/sources.h"

namespace lance_nd::netcdf {

/// Which file each row of a table came from. It reads each fragment once, in however many versions.
class RowFiles {
 public:
  struct Row {
    maintenance::Source source;
    /// See `PlaceOf`. Empty for a row that names no source.
    std::string place;
  };

  /// The same for all ways to reach a file, also through links to its folder.
  std::string PlaceOf(const maintenance::Source& source);

  /// For each fragment, those of its live rows that name a source and for which `choose` is true.
  Result<std::vector<Ranges>> Select(const table::Snapshot& snapshot,
                                     const std::function<bool(const Row&)>& choose);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> real_folders_;
  std::unordered_map<std::string, std::vector<Row>> rows_;
};

/// A file in one state: its place, time and size.
using FileState = std::tuple<std::string, std::optional<int64_t>, std::optional<int64_t>>;

inline FileState StateOf(const RowFiles::Row& row) {
  return {row.place, row.source.mtime, row.source.size};
}

struct SyncPlan {
  /// The files to write, and for each whether it has a row to replace.
  std::vector<FoundFile> files;
  std::vector<bool> has_row;
  /// The rows to remove without a replacement.
  std::set<FileState> obsolete;
  /// All but what comes of writing `files`.
  SyncResult result;
};

/// `latest` is null if there is no table.
Result<SyncPlan> PlanSync(const std::vector<std::string>& sources, const table::Snapshot* latest,
                          const SyncOptions& options, RowFiles& rows);

/// The fingerprints under which a delete may have recorded this file.
std::vector<maintenance::Fingerprint> FingerprintsOf(const RowFiles::Row& file);

}  // namespace lance_nd::netcdf
