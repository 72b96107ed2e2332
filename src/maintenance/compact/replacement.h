#pragma once

#include <functional>
#include <map>
#include <optional>

#include "maintenance/compact/draft.h"
#include "table/commit/commit.h"

namespace lance_nd::maintenance {

/// Proposes to put a draft's new fragments in place of their sources, whatever rivals have
/// committed since it was made.
class Replacement {
 public:
  /// Called with a fresh draft of the latest version: at first, and whenever a rival has rewritten
  /// or dropped one of the sources.
  using Rewrite = std::function<Status(Draft& draft)>;

  Replacement(table::NewFiles& files, Rewrite rewrite)
      : files_(files), rewrite_(std::move(rewrite)) {}

  /// The manifest has no `operation` yet.
  table::Proposed Propose(const table::SnapshotPointer& latest);

  /// Of the last proposal, and without its version.
  const CompactResult& result() const { return result_; }

 private:
  /// A fragment of the next version, and the rows that its deletion file must hold.
  struct Placed {
    table::Fragment fragment;
    Ranges deleted;
  };

  Result<table::Proposal> Replace(const table::Snapshot& latest);
  Status DropNames(const table::Snapshot& latest, table::Proposal& proposal) const;
  Result<bool> FindSources(const table::Snapshot& latest);
  Result<std::vector<Placed>> PlaceTail(const table::Snapshot& latest, size_t first);

  table::NewFiles& files_;
  const Rewrite rewrite_;
  std::optional<Draft> draft_;
  /// From a rewritten fragment's position in the draft's version to that in the latest.
  std::map<size_t, size_t> replaced_;
  /// The deleted rows of those that rivals have deleted from, by the first of these positions.
  std::map<size_t, Ranges> deleted_now_;
  CompactResult result_;
};

/// Counts a fragment as one that is rewritten.
void CountReplaced(const table::Fragment& fragment, CompactResult& result);

/// Plans to rewrite each fragment for which `rows_to_keep` has a value, with only those rows.
Round PlanKeeping(std::span<const std::optional<Ranges>> rows_to_keep);

}  // namespace lance_nd::maintenance
