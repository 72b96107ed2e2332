#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "lance_nd/control.h"
#include "maintenance/row_sources.h"
#include "table/history.h"

namespace lance_nd::maintenance {

/// Finds the rows that match a predicate wherever their bytes lie: in any version, deleted or not.
/// It evaluates each fragment once, however many versions have it and however often it is asked.
class RowSearch {
 public:
  RowSearch(table::Environment environment, std::string predicate, const Control& control)
      : environment_(std::move(environment)), predicate_(std::move(predicate)), control_(control) {}

  /// The versions, ascending, that hold such a row.
  Result<std::vector<uint64_t>> FindVersions(const table::History& history);

  /// Looks at the fragments of one more version, after `FindVersions`.
  Status Search(const table::Snapshot& version);

  /// Of a fragment of a version that has been searched.
  Ranges RowsIn(const table::Fragment& fragment) const;

  /// Of all rows found so far.
  const SourceList& sources() const { return sources_; }
  std::vector<std::string> DataFiles() const;

 private:
  Result<bool> MayQuoteRows(const table::Manifest& manifest) const;

  const table::Environment environment_;
  const std::string predicate_;
  const Control& control_;
  /// Every field that any version has, so that the predicate may name one that some lack.
  file::Schema all_fields_;
  std::unordered_set<std::string> searched_;
  /// By a data file's path.
  std::unordered_map<std::string, Ranges> rows_;
  SourceList sources_;
};

}  // namespace lance_nd::maintenance
