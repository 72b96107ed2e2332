#pragma once

#include <optional>
#include <vector>

#include "maintenance/compact/round.h"
#include "table/commit/new_files.h"

namespace lance_nd::maintenance {

/// The fragments of a version as rewriting has left them so far. Nothing of it is committed.
class Draft {
 public:
  struct Lineage {
    /// Where the fragment's physical rows lie in the version, in order.
    std::vector<Origin> origins;
    /// The position in the version whose place it takes.
    size_t anchor = 0;
    bool is_new = false;
  };

  explicit Draft(table::SnapshotPointer snapshot);

  const table::Snapshot& snapshot() const { return *snapshot_; }
  /// These two go together, in row order.
  const std::vector<table::Fragment>& fragments() const { return fragments_; }
  const std::vector<Lineage>& lineages() const { return lineages_; }

  /// Takes the names that no row has out of `snapshot()`, so that no output has their columns. See
  /// `WithoutUnusedNames`.
  Status DropUnusedNames(const arrow::StopToken& stop,
                         std::span<const std::optional<Ranges>> rows_to_keep = {});
  bool drops_names() const { return drops_names_; }

  /// Writes the outputs of a round that was planned on `fragments()`, and puts them in place.
  Status Apply(const Round& round, table::NewFiles& files, int64_t memory_limit,
               const Control& control);

 private:
  Lineage Trace(const Output& output) const;
  Status RenewStatsOfSources(const Round& round, table::NewFiles& files,
                             const arrow::StopToken& stop);

  table::SnapshotPointer snapshot_;
  std::vector<table::Fragment> fragments_;
  std::vector<Lineage> lineages_;
  bool drops_names_ = false;
};

}  // namespace lance_nd::maintenance
