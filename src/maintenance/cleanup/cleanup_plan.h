#pragma once

#include <map>
#include <string>
#include <vector>

#include "lance_nd/maintenance.h"
#include "table/commit/lease.h"
#include "table/versions/history.h"

/// What a cleanup or a purge may remove. Planning only reads.
namespace lance_nd::maintenance {

/// For each version that must stay, what holds it: "the tag 'v1'", a pin or a branch.
using Holds = std::map<uint64_t, std::string>;

Result<Holds> ReadHolds(store::Store& store, const table::LeaseListing& listing);

/// How long a file that is in no version is left alone. A running writer's is, however old.
enum class Grace { kForAll, kNotForOurDataFiles };

struct CleanupPlan {
  struct File : store::FileInfo {
    /// No version names it, not even an old one.
    bool is_leftover = false;
  };

  table::History history;
  /// Ascending, each with the size of its manifest.
  std::map<uint64_t, int64_t> old_versions;
  std::vector<uint64_t> held_versions;
  std::map<std::string, File> files;
  Grace grace = Grace::kForAll;
  /// Leftover data and index files that may belong to a running writer.
  std::vector<std::string> spared_data_files;
  bool has_dead_leases = false;
  /// The listing did not show each file of the kept versions with its size.
  bool may_have_losses = false;
  /// It does not give way to copies into the table.
  bool is_part_of_copy = false;

  int64_t bytes() const;

  /// Takes out the files that a version needs.
  Status Spare(const table::Manifest& manifest);
  void SpareRunningWriters(const table::LeaseListing& listing);
};

/// Those of the versions before the newest `keep` that were replaced long enough ago.
Result<std::vector<uint64_t>> OldEnough(const table::Environment& environment,
                                        const table::History& history,
                                        const CleanupOptions& options);

/// Each manifest lists all fragments, so those of a table that only grows are large together.
/// `kFewest` does not read the version before one that only added rows, if the other versions
/// account for all files. That is for a plan that is only shown.
enum class ManifestReads { kAll, kFewest };

Result<CleanupPlan> PlanCleanup(const table::Environment& environment,
                                const CleanupOptions& options,
                                ManifestReads reads = ManifestReads::kAll);

/// Plans to remove exactly these versions, which must be ascending.
Result<CleanupPlan> PlanRemoval(const table::Environment& environment, table::History history,
                                const std::vector<uint64_t>& versions, Grace grace,
                                const table::LeaseListing& listing, const Control& control,
                                ManifestReads reads = ManifestReads::kAll);

}  // namespace lance_nd::maintenance
