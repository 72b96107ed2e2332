#pragma once

#include <map>
#include <optional>
#include <string>

#include "maintenance/edit/fragment_edit.h"
#include "maintenance/edit/rules.h"
#include "task/task.h"

namespace lance_nd::edit {

/// Makes an update, a rename or a drop in a version. After a rival's commit it is asked again, and
/// then works only on the fragments that it has not seen.
class TableEdit {
 public:
  /// The arguments must outlive this object.
  TableEdit(table::NewFiles& files, const EditSettings& settings, const Control& control)
      : files_(files), settings_(settings), control_(control) {}

  /// Nothing if no row and no name changes.
  Result<std::optional<table::Manifest>> On(const table::Snapshot& latest, const Edit& edit);

  /// These are of the last call.
  const Tally& tally() const { return tally_; }
  const UsedUnits& units() const { return units_; }

 private:
  struct Known {
    table::Fragment fragment;
    FragmentOutcome outcome;
  };

  void ForgetIfStale(const table::Snapshot& latest, const Edit& edit);
  Status RunElsewhere(const table::Snapshot& latest, size_t fragment,
                      FragmentOutcome& outcome) const;
  Result<std::vector<FragmentOutcome>> Run(const table::Snapshot& latest);
  Status Judge(const table::Snapshot& latest, const std::vector<FragmentOutcome>& outcomes);

  table::NewFiles& files_;
  EditSettings settings_;
  const Control& control_;
  Edit edit_;
  std::shared_ptr<const file::Schema> schema_;
  /// By the fragments' data files.
  std::map<std::string, Known> known_;
  Tally tally_;
  UsedUnits units_;
};

/// Nothing if there is nothing to change.
using NextVersion = Result<std::optional<table::Manifest>>;
using ProposeEdit = std::function<NextVersion(const table::Snapshot& latest, EditResult& result)>;

/// Commits what `propose` makes of the latest version, unless it is a dry run.
Result<EditResult> CommitEdit(Table& table, table::NewFiles& files, const EditOptions& options,
                              const ProposeEdit& propose);

extern const task::Kind kEditTask;

}  // namespace lance_nd::edit
