#pragma once

#include "maintenance/edit/row/record_draft.h"
#include "sql/setter.h"

/// Stores new values in a variable, in its type and its file's packing where those hold them.
namespace lance_nd::edit {

/// What new values ask of a variable. Those of all tiles of a split variable add up.
struct Demands {
  /// The type that the row has, or a wider one.
  model::TypePtr type;
  /// Some values become missing; some are missing afterwards.
  bool adds_missing = false;
  bool has_missing = false;
  /// The file's type, packing or fill value does not suit one of them.
  bool breaks_storage = false;
  /// In the bytes of the file.
  size_t longest_text = 0;

  Status Add(const Demands& other);
};

/// One variable of a row, as it is before an update.
class ValueStore {
 public:
  /// Adds the variable to the row if it is new, with values that are all missing.
  static Result<ValueStore> Of(RowDraft& draft, const std::string& name,
                               const sql::NewValues& values);

  bool is_in_record() const { return in_file_ != nullptr; }

  Result<Demands> Examine(const sql::NewValues& values) const;

  /// Points that do not change keep what is stored.
  Result<model::ArrayPtr> Merge(const arrow::Array& stored, const sql::NewValues& values,
                                const Demands& demands) const;
  /// Those of the record's fixes, or a tile's, that still hold.
  Result<std::string> KeptFixes(std::string_view fixes, const sql::NewValues& values,
                                const Demands& demands) const;
  /// Whether what the file stores for a missing value changes.
  bool ChangesFill(const Demands& demands) const;

  /// The type that the row's values get.
  model::TypePtr TypeFor(const Demands& demands) const;
  /// Brings the record and the attributes in line. `fixes` are the record's from now on.
  Status Adapt(RowDraft& draft, const Demands& demands, const std::string& fixes) const;

  /// All of the above, for a variable that is not split.
  Status Store(RowDraft& draft, const sql::NewValues& values) const;

 private:
  bool is_text() const { return type_->id() == arrow::Type::STRING; }
  bool is_decoded() const { return in_file_ != nullptr && record_->IsDecoded(*in_file_); }
  bool is_undecoded() const { return in_file_ != nullptr && !is_decoded(); }
  size_t TextWidth() const;
  bool AddsFill(const Demands& demands) const;

  Status ExamineNumbers(const sql::NewValues& values, Demands& demands) const;
  Status ExamineTexts(const sql::NewValues& values, Demands& demands) const;
  Result<model::ArrayPtr> MergeNumbers(const arrow::Array& stored, const sql::NewValues& values,
                                       const Demands& demands) const;
  Result<model::ArrayPtr> MergeTexts(const arrow::Array& stored, const sql::NewValues& values,
                                     const Demands& demands) const;
  Status AdaptNumbers(const Demands& demands, RecordDraft& record) const;
  Status AdaptTexts(const Demands& demands, RecordDraft& record) const;
  Status AdaptAttributes(RowDraft& draft, const Demands& demands) const;

  std::string name_;
  model::TypePtr type_;
  bool is_new_ = false;
  /// The row's own fill value, which only undecoded values have.
  std::shared_ptr<arrow::Scalar> fill_;
  /// Null for a row without a record, and for a variable that this does not name.
  const RecordDraft* record_ = nullptr;
  const netcdf::FileVariable* in_file_ = nullptr;
};

}  // namespace lance_nd::edit
