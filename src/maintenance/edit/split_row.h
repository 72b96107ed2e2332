#pragma once

#include "maintenance/edit/row/dataset_rows.h"
#include "maintenance/edit/row/update.h"
#include "maintenance/edit/row/values.h"
#include "read/parts/split_variable.h"

namespace lance_nd::edit {

/// The updater for datasets of each structure.
using Updaters = PerSchema<Updater>;

/// The update of the large variables of a split file. All tiles of one must end up in one type and
/// packing, so it looks at them all before it stores any.
class TiledUpdate {
 public:
  /// The arguments must outlive this object.
  TiledUpdate(const table::Snapshot& snapshot, const table::PartPlace& head, const Edit& edit,
              const Updaters& updaters, arrow::StopToken stop)
      : snapshot_(snapshot),
        head_(head),
        edit_(edit),
        updaters_(updaters),
        stop_(std::move(stop)) {}

  /// Changes the draft of the head, which is the only row of `rows`. Returns the assignments that
  /// it has made.
  Result<std::vector<size_t>> Plan(const Updater& updater, const RowsToEdit& rows);

  /// Gives a further part its new values. Safe to call from several threads.
  Status Store(Dataset& part) const;

 private:
  struct Step {
    size_t assignment;
    /// The variable whose tiles it follows: the target, unless that is new.
    const read::SplitVariable* anchor;
    std::vector<std::string> inputs;
    ValueStore store;
    Demands demands;
  };
  struct Tile {
    sql::NewValues values;
    /// Null if the variable is new.
    model::ArrayPtr stored;
  };

  const read::SplitVariable* FindSplit(const std::string& name) const;
  const read::SplitVariable* AnchorOf(const Target& target, const sql::Setter& setter) const;
  Status ReadHead(const Updater& updater);
  Result<Variable> Cut(const Variable& whole, const Variable& anchor, const Box& tile) const;
  Result<std::optional<Tile>> Evaluate(const Step& step, const Box& box, sql::Notes& notes) const;
  Result<bool> ChangesSomeTile(const Step& step, sql::Notes& notes) const;
  Status PlanStep(Step step, const RowsToEdit& rows);

  const table::Snapshot& snapshot_;
  const table::PartPlace head_;
  const Edit& edit_;
  const Updaters& updaters_;
  const arrow::StopToken stop_;
  /// With the values of the small variables that the steps use.
  Dataset whole_;
  std::vector<read::SplitVariable> split_;
  std::vector<Step> steps_;
};

/// Gives a further part what it repeats of its head: attributes, dimensions and coordinates.
void MirrorHead(const Edit& edit, const Dataset& head_before, const Dataset& head, Dataset& part);

}  // namespace lance_nd::edit
