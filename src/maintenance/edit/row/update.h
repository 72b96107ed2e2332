#pragma once

#include <functional>
#include <span>

#include "lance_nd/edit.h"
#include "maintenance/edit/edit.h"
#include "maintenance/edit/row/record_draft.h"
#include "sql/setter.h"

namespace lance_nd::edit {

/// What an edit has done to some rows.
struct Tally {
  static constexpr int64_t kSamplesOfTarget = 5;

  int64_t rows = 0;
  int64_t points = 0;
  std::vector<UpdateSample> samples;

  bool WantsSampleOf(const std::string& target) const;
  /// `start` is where the values lie in their variable, if they are a tile.
  Status AddChanged(const Target& target, const sql::NewValues& values,
                    const std::function<std::string()>& row,
                    const std::vector<int64_t>& start = {});
  void Add(const Tally& other);
};

/// Some rows as they are stored, and their drafts.
struct RowsToEdit {
  const model::StoredRows& stored;
  std::span<RowDraft> drafts;
  /// Gives an empty text if the caller names the row in its errors.
  std::function<std::string(int64_t)> name;
  /// Those of the filter come first, and then those of each assignment.
  std::span<sql::Notes> notes;
  Tally& tally;
  const arrow::StopToken& stop;

  /// Names the row in an error.
  Status In(int64_t row, const Status& status) const;
};

bool HasRefusal(const sql::Notes& notes);

/// An update, bound to a schema. Cheap to copy, and safe to share between threads.
class Updater {
 public:
  /// `edit` must outlive the result.
  static Result<Updater> Make(const Edit& edit, const std::shared_ptr<const arrow::Schema>& schema,
                              bool allows_unknown);

  /// One for each assignment.
  const std::vector<sql::Setter>& setters() const { return setters_; }

  /// Whether it only sets attributes, to values that use no name.
  bool IsSameForAllRows() const;

  /// Leaves alone the rows that a note refuses. `skipped` are assignments that the caller has made.
  Status Apply(const RowsToEdit& rows, std::span<const size_t> skipped = {}) const;

 private:
  Status SetValues(size_t index, const RowsToEdit& rows) const;
  Status SetAttributes(size_t index, const RowsToEdit& rows) const;
  Result<bool> SetInRow(const Target& target, RowDraft& draft, const model::ScalarPtr& value,
                        bool is_literal) const;

  const Edit* edit_ = nullptr;
  std::vector<sql::Setter> setters_;
};

}  // namespace lance_nd::edit
