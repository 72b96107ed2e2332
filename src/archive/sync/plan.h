#pragma once

#include <set>
#include <string>
#include <vector>

#include "archive/ingest/commit_rows.h"
#include "lance_nd/netcdf.h"

namespace lance_nd::archive {

struct SyncPlan {
  struct Write {
    /// The rows that it replaces besides those of its own place, as the first commit leaves them.
    std::vector<model::Source> replaced;
    bool has_row = false;
    bool loses_correction = false;
    /// The entries that go once it is written.
    std::vector<Ban> lifted;
  };

  /// These two go together.
  std::vector<FoundFile> files;
  std::vector<Write> writes;
  /// For the first commit: rows that follow their files or merge, and what stays away.
  RowChanges upkeep;
  /// For the last commit, as the first leaves them: the rows whose files are gone.
  std::vector<model::Source> gone;
  /// The record as it was planned on, with the changes of `upkeep`.
  std::set<Ban> known_bans;
  /// For each fragment, how many rows go if all is written.
  std::vector<int64_t> rows_removed;
  /// All but what comes of writing `files`.
  SyncResult result;

  bool empty() const {
    return files.empty() && gone.empty() && upkeep.rows.empty() && upkeep.bans.empty();
  }
};

/// `latest` is null if there is no table.
Result<SyncPlan> PlanSync(const std::vector<std::string>& sources, const table::Snapshot* latest,
                          const SyncOptions& options, FileRows& rows);

}  // namespace lance_nd::archive
