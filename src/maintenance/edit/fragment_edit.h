#pragma once

#include <map>
#include <optional>

#include "maintenance/edit/patch/patch.h"
#include "maintenance/edit/split_row.h"
#include "read/plan/fragment_columns.h"
#include "read/rows/row_reader.h"
#include "sql/predicate.h"

namespace lance_nd::edit {

struct EditSettings {
  bool dry_run = false;
  /// No rule will repeat the edit, so a changed file loses it.
  bool is_one_off = false;
  /// A name that no row has is missing, and no error.
  bool allows_unknown = false;
  /// The id from which a patch numbers the fields that it adds.
  int32_t first_new_id = 0;
};

/// What an edit has made of one fragment.
struct FragmentOutcome {
  std::optional<Patch> patch;
  Tally tally;
  /// Those of the filter, and then those of each assignment.
  std::vector<sql::Notes> notes;
};

/// An update, a rename or a drop, bound to one version.
class FragmentEditor {
 public:
  /// The arguments must outlive the result.
  static Result<std::unique_ptr<FragmentEditor>> Make(const table::Snapshot& snapshot,
                                                      const Edit& edit,
                                                      const EditSettings& settings,
                                                      const arrow::StopToken& stop);

  /// Works out the change of the split files whose heads lie in this fragment. It must be called
  /// for all fragments before `Run` is for any. Both may be called side by side.
  Result<FragmentOutcome> PlanSplitRows(size_t fragment);
  /// Adds to the outcome of `PlanSplitRows`.
  Status Run(size_t fragment, table::NewFiles& files, FragmentOutcome& outcome) const;

  FragmentEditor(const table::Snapshot& snapshot, const Edit& edit, const EditSettings& settings,
                 arrow::StopToken stop)
      : snapshot_(snapshot), edit_(edit), settings_(settings), stop_(std::move(stop)) {}

 private:
  /// Some rows of a fragment, before and after.
  struct Batch;
  struct SplitRow;
  /// The work on one fragment.
  struct Pass;
  struct LastRow {
    bool is_changed = false;
    bool has_used_record = false;
  };

  Result<Ranges> Select(read::FragmentColumns& columns, RangeSpan candidates,
                        sql::Notes& notes) const;
  bool IsTarget(const file::Field& column) const;
  Result<bool> MayBeDimension(table::FragmentReader& fragment, const file::Field& column) const;
  Result<read::RowReader> OpenReader(read::FragmentColumns& columns, bool for_parts) const;
  Result<std::vector<Ranges>> CutIntoBatches(read::FragmentColumns& columns,
                                             const read::RowReader& reader, RangeSpan rows) const;
  Status EditBatch(Batch& batch, FragmentOutcome& outcome, TiledUpdate* tiled) const;
  Result<LastRow> EditEach(const Pass& pass, const read::RowReader& reader, RangeSpan rows,
                           RecordStates& states) const;
  Status EditRows(const Pass& pass, RangeSpan rows) const;
  Status Write(int64_t row, const Dataset& before, RowDraft& draft, PatchWriter& writer) const;
  Status WritePart(size_t fragment, int64_t row, const read::RowReader& reader,
                   PatchWriter& writer) const;

  const table::Snapshot& snapshot_;
  const Edit& edit_;
  const EditSettings settings_;
  const arrow::StopToken stop_;
  std::optional<sql::Predicate> filter_;
  std::optional<Updater> updater_;
  Updaters updaters_of_tiles_;
  std::mutex mutex_;
  /// Of the split files that change, for each part by its fragment and row.
  std::map<size_t, std::map<int64_t, std::shared_ptr<SplitRow>>> parts_;
};

}  // namespace lance_nd::edit
