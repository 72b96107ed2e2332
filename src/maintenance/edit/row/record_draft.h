#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "lance_nd/dataset.h"
#include "model/record/file.h"

namespace lance_nd::edit {

/// An encoding record that is being changed.
struct RecordDraft {
  netcdf::File file;
  /// The JSON of its key `xarray`. Empty for a row from a file.
  std::string xarray;

  /// Null if the record does not name it.
  const netcdf::FileVariable* Find(std::string_view name_in_row) const;
  netcdf::FileVariable* Find(std::string_view name_in_row);
  bool IsDecoded(const netcdf::FileVariable& variable) const {
    return !file.raw && !variable.coding.raw;
  }
  /// Makes it a NetCDF-4 file if its format lacks the type.
  void MakeRoomFor(netcdf::TypeId type);
};

/// A record as it was read, or after some changes. Most rows share theirs, so each remembers what
/// its changes lead to.
class RecordState {
 public:
  using Pointer = std::shared_ptr<RecordState>;
  using Change = std::function<Status(RecordDraft&)>;

  explicit RecordState(RecordDraft draft) : draft_(std::move(draft)) {}

  const RecordDraft& draft() const { return draft_; }
  /// `key` must tell the change from all others.
  Result<Pointer> After(const std::string& key, const Change& change);

  const std::shared_ptr<arrow::StringScalar>& text();
  /// See `model::IsPlain`.
  bool is_plain();

 private:
  const RecordDraft draft_;
  std::map<std::string, Pointer> next_;
  std::shared_ptr<arrow::StringScalar> text_;
  std::optional<bool> is_plain_;
};

/// Parses each record once. Use it from one thread at a time.
class RecordStates {
 public:
  Result<RecordState::Pointer> Of(std::string_view text);

 private:
  std::unordered_map<std::string, RecordState::Pointer> by_text_;
  const std::pair<const std::string, RecordState::Pointer>* last_ = nullptr;
};

/// A row that is being changed. It may hold only what the change needs.
class RowDraft {
 public:
  /// Gives an empty text if the row has none.
  using LoadRecord = std::function<Result<std::string>()>;

  /// The record is loaded only if it is needed, since it is most of a small row.
  RowDraft(Dataset& row, RecordStates& states, LoadRecord load)
      : row_(row), states_(states), load_(std::move(load)) {}

  Dataset& row() { return row_; }
  /// Null if the row lacks it.
  Variable* FindVariable(std::string_view name) {
    return const_cast<Variable*>(Find(row_.variables, name));
  }

  /// Null if the row has none. It stays valid, and as it is, while this object lives.
  Result<const RecordDraft*> Record();
  /// Does nothing for a row without a record.
  Status ChangeRecord(const std::string& key, const RecordState::Change& change);

  bool has_loaded_record() const { return !load_; }

  /// Null if the record is as it was.
  RecordState::Pointer NewRecord() const;

  bool is_changed = false;
  /// The variables that have got new values.
  std::vector<std::string> updated_variables;

 private:
  Dataset& row_;
  RecordStates& states_;
  LoadRecord load_;
  RecordState::Pointer first_, now_;
};

}  // namespace lance_nd::edit
