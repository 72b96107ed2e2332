#pragma once

#include <memory>
#include <string>
#include <vector>

#include "maintenance/edit/row/dataset_rows.h"
#include "maintenance/edit/row/update.h"
#include "maintenance/edit/rules.h"
#include "sql/predicate.h"
#include "table/commit/new_files.h"
#include "table/snapshot.h"

namespace lance_nd::edit {

/// What a file must pass on its way into a table.
struct Admission {
  std::vector<Rule> rules;
  /// Must be true of it after the rules, unless it is empty.
  std::string requirement;

  /// `latest` is null if there is no table.
  static Result<Admission> Of(const table::Snapshot* latest, std::string_view requirement);
  bool empty() const { return rules.empty() && requirement.empty(); }
};

/// Takes files through their admission. Use it from one thread at a time.
class Gate {
 public:
  /// `admission` must outlive the gate.
  Gate(const Admission& admission, arrow::StopToken stop)
      : admission_(admission), stop_(std::move(stop)), compiled_(admission.rules.size() + 1) {}

  /// Both return false if a rule deletes the file, and `InvalidArgument` if it fails.
  Result<bool> Pass(Dataset& row);
  /// For a split file, which is the only row of a version that no table has.
  Result<bool> Pass(table::SnapshotPointer& file, table::NewFiles& files);

 private:
  struct Compiled {
    PerSchema<sql::Predicate> filter;
    PerSchema<Updater> updater;
  };

  Result<bool> Matches(const std::string& predicate, const Compiled& compiled,
                       const DatasetRows& rows, sql::Notes& notes) const;
  Result<bool> Apply(const Rule& rule, const Compiled& compiled, Dataset& row);
  Result<bool> Apply(const Rule& rule, table::SnapshotPointer& file, table::NewFiles& files) const;
  Status Unmet(const std::shared_ptr<const arrow::Schema>& file) const;

  const Admission& admission_;
  const arrow::StopToken stop_;
  /// For each rule, and then for the requirement.
  std::vector<Compiled> compiled_;
  RecordStates records_;
};

}  // namespace lance_nd::edit
