#pragma once

#include "lance_nd/describe.h"
#include "read/describe/column_survey.h"

namespace lance_nd::read {

/// Adds up what the rows say of one variable, in all its columns.
class VariableTally {
 public:
  /// `range` is that of the group's values. Without one, the variable gets none.
  void Add(const VariableGroup& group, const Sightings& seen, std::optional<ValueRange> range);

  /// Whether some rows had no stats, and were not read.
  bool lacks_range() const { return lacks_range_; }

  Result<VariableSummary> Finish(const std::string& name, const table::Snapshot& snapshot,
                                 std::vector<Finding>& warnings) const;

 private:
  struct TypedRange {
    model::TypePtr type;
    ValueRange range;
  };

  void FillRange(VariableSummary& summary) const;

  SightingsBy<std::vector<std::string>> dims_;
  SightingsBy<std::string> types_, long_names_, faults_;
  SightingsBy<model::Units> units_;
  /// By the fingerprint of the type.
  std::map<std::string, TypedRange> ranges_;
  bool lacks_range_ = false;
};

}  // namespace lance_nd::read
