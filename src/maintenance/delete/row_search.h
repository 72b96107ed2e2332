#pragma once

#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "base/tasks.h"
#include "lance_nd/control.h"
#include "maintenance/delete/field_names.h"
#include "maintenance/delete/part_search.h"
#include "maintenance/delete/replaced_values.h"
#include "maintenance/delete/suspect_indices.h"
#include "maintenance/delete/version_walk.h"
#include "maintenance/row_sources.h"
#include "read/plan/scan_plan.h"
#include "table/versions/history.h"

namespace lance_nd::maintenance {

/// Finds the rows that match a predicate wherever their bytes lie: in any version, deleted,
/// replaced or not. It evaluates each fragment once, however many versions have it and however
/// often it is asked.
class RowSearch {
 public:
  RowSearch(table::Environment environment, std::string predicate, const Control& control)
      : environment_(std::move(environment)), predicate_(std::move(predicate)), control_(control) {}

  /// The versions, ascending, that hold such a row, or an index that may.
  Result<std::vector<uint64_t>> FindVersions(const table::History& history);

  /// After `FindVersions`: the physical rows that match in one version, for each of its fragments.
  Result<std::vector<Ranges>> Search(const table::Snapshot& version);

  /// Whether a data file of the fragment holds a row that matches in some version. That need not be
  /// the fragment's own, if a column was added, replaced or dropped in between.
  bool IsTainted(const table::Fragment& fragment) const;

  /// Of all rows found so far. A file that has moved is there with its last place only.
  const SourceList& sources() const { return sources_; }
  const std::unordered_set<std::string>& tainted_files() const { return tainted_files_; }
  const SuspectIndices& indices() const { return indices_; }
  /// The branches and detached versions that the last `FindVersions` found them in.
  const std::set<std::string>& side_holders() const { return side_holders_; }

 private:
  /// The predicate on one reading of a schema.
  struct Binding {
    /// With the fields that only other versions have.
    table::SnapshotPointer widened;
    std::optional<sql::Predicate> predicate;
    /// The ids of the leaves that it reads.
    std::string leaves;
  };

  struct Searched {
    read::Matches matches;
    /// Those whose notes are in the ledger, since some version has them.
    Ranges judged;
  };

  /// Rows that are deleted in every version refuse nothing.
  Status Judge(const table::Snapshot& version, const Binding& binding);
  Result<std::vector<Ranges>> Search(const table::Snapshot& version, const Binding& binding);
  Status SearchReplaced(const table::Snapshot& version);
  Status SearchAllReplaced(const VersionWalk& walk);
  Result<std::vector<uint64_t>> FindHolding(const VersionWalk& walk, ProgressMeter& meter);
  Status FindSideHolders(const table::History& history);
  Status JudgeSplitRows(const table::Snapshot& version);
  PartSearch::Question QuestionOf(const Binding& binding) const;
  /// Remembers the sources of `named`. With `is_tainted`, also the fragment's files.
  Status Record(const table::Snapshot& version, const table::Fragment& fragment, RangeSpan named,
                bool is_tainted);
  Status Bind(const std::shared_ptr<const file::Schema>& schema);
  Result<bool> MayQuoteRows(const table::Manifest& manifest) const;

  const table::Environment environment_;
  const std::string predicate_;
  const Control& control_;
  FieldNames names_;
  PartSearch parts_;
  ReplacedValues replaced_;
  int64_t uncovered_count_ = 0;
  std::mutex mutex_;
  std::shared_ptr<const file::Schema> bound_schema_;
  std::vector<Binding> bindings_;
  /// By the binding's leaves and a fragment's data files.
  std::unordered_map<std::string, Searched> searched_;
  /// Over all versions, since one predicate removes rows from all. A set is a version's number and
  /// the position of a fragment in it.
  sql::Ledger ledger_;
  std::vector<std::pair<uint64_t, size_t>> sets_;
  std::unordered_set<std::string> tainted_files_;
  SuspectIndices indices_;
  std::set<std::string> side_holders_;
  SourceList sources_;
  /// For each content among them, the first version in which it was found.
  std::unordered_map<uint64_t, uint64_t> found_in_;
};

}  // namespace lance_nd::maintenance
