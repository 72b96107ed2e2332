#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "read/plan/scan_plan.h"

namespace lance_nd::maintenance {

/// For a purge: judges rows that are stored in parts, deleted or not. A delete drops the fragments
/// that hold only parts, so a head is judged in whichever version still has all of them.
class PartSearch {
 public:
  /// A predicate, and the schema to read rows with. `key` tells it from others.
  struct Question {
    const table::Snapshot& schema;
    const sql::Predicate& predicate;
    const std::string& key;
    const arrow::StopToken& stop;
  };

  /// Judges the heads that this version has whole. Call it for all versions before any `Find`.
  Status JudgeWhole(const table::Snapshot& version, const Question& question);

  struct Found {
    /// All that are parts, and those that belong to a matching row.
    Ranges parts, matches;
    /// One of `matches` for each such row, to name it by.
    Ranges leaders;
    sql::Notes notes;
  };
  /// For each fragment. Where no version has a row whole, each part that is left answers for it.
  Result<std::vector<Found>> Find(const table::Snapshot& version, const Question& question);

 private:
  using Group = std::multimap<int64_t, table::PartPlace>;
  struct Groups {
    std::map<int64_t, Group> places;
    std::map<int64_t, int64_t> counts;
  };
  struct Verdicts {
    Ranges judged;
    read::Matches matches;
  };

  Result<Groups> GroupsIn(const table::Snapshot& version);
  Verdicts& VerdictsOf(const table::Fragment& fragment, const Question& question);
  Result<bool> Judge(const table::Snapshot& view, const table::Fragment& fragment, int64_t row,
                     const Question& question);
  Result<bool> Matches(const table::Snapshot& version, const Group& group,
                       const Question& question);

  /// Both by a fragment's data files.
  std::unordered_map<std::string, table::PartLabels> labels_;
  std::unordered_map<std::string, Verdicts> verdicts_;
  /// The groups that have matched in any version, for parts whose head is gone.
  std::set<int64_t> matched_;
};

}  // namespace lance_nd::maintenance
