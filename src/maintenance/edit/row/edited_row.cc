#include "maintenance/edit/row/edited_row.h"

#include <algorithm>

#include <arrow/compute/api_scalar.h>
#include <arrow/scalar.h>

#include "maintenance/edit/row/attributes.h"
#include "maintenance/edit/row/names.h"
#include "maintenance/edit/row/values.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd::edit {
namespace {

const auto kNansAreEqual = arrow::EqualOptions().nans_equal(true);

Result<model::ArrayPtr> WithoutNan(const model::ArrayPtr& values) {
  if (!arrow::is_floating(values->type_id())) return values;
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum is_nan, sql::CallArrow("is_nan", {values}));
  ARROW_ASSIGN_OR_RAISE(
      const arrow::Datum picked,
      sql::CallArrow("if_else", {is_nan, arrow::MakeNullScalar(values->type()), values}));
  return picked.make_array();
}

Status StoreDifferences(const Variable& old, const Variable& now, RowDraft& draft) {
  if (old.values->Equals(*now.values, kNansAreEqual)) return Status::OK();
  sql::NewValues values{.dims = old.dims, .shape = old.shape};
  ARROW_ASSIGN_OR_RAISE(values.before, WithoutNan(old.values));
  ARROW_ASSIGN_OR_RAISE(values.after, WithoutNan(now.values));
  ARROW_ASSIGN_OR_RAISE(const auto differs,
                        sql::CallArrow("not_equal", {values.before, values.after}));
  ARROW_ASSIGN_OR_RAISE(const auto had, sql::CallArrow("is_valid", {values.before}));
  ARROW_ASSIGN_OR_RAISE(const auto has, sql::CallArrow("is_valid", {values.after}));
  ARROW_ASSIGN_OR_RAISE(const auto comes_or_goes, sql::CallArrow("xor", {had, has}));
  ARROW_ASSIGN_OR_RAISE(const auto changed, sql::CallArrow("coalesce", {differs, comes_or_goes}));
  values.changed = changed.array_as<arrow::BooleanArray>();
  ARROW_ASSIGN_OR_RAISE(const ValueStore store, ValueStore::Of(draft, old.name, values));
  return store.Store(draft, values);
}

Status SetDifferences(const std::string& variable, const std::vector<Attribute>& old,
                      const std::vector<Attribute>& now, RowDraft& draft) {
  for (const auto& [name, value] : old) {
    if (Find(now, name) == nullptr)
      ARROW_RETURN_NOT_OK(SetAttribute(draft, {variable, name}, nullptr, false));
  }
  for (const auto& [name, value] : now) {
    const Attribute* was = Find(old, name);
    if (was == nullptr || !was->value->Equals(*value, kNansAreEqual))
      ARROW_RETURN_NOT_OK(SetAttribute(draft, {variable, name}, value, false));
  }
  return Status::OK();
}

}  // namespace

Result<Dataset> WithTrueRecord(const Dataset& row, const Dataset& edited) {
  const auto keeps_its_form = [&](const Variable& now) {
    const Variable* old = Find(row.variables, now.name);
    return old != nullptr && old->values->type()->Equals(now.values->type()) &&
           std::tie(old->dims, old->shape, old->raw) == std::tie(now.dims, now.shape, now.raw);
  };
  if (!std::ranges::all_of(edited.variables, keeps_its_form)) return edited;

  Dataset result = row;
  RecordStates states;
  RowDraft draft(result, states, [&] { return row.encoding; });
  Edit drop{.kind = Edit::Kind::kDrop};
  ARROW_RETURN_NOT_OK(SetDifferences("", row.attrs, edited.attrs, draft));
  for (const Variable& old : row.variables) {
    if (const Variable* now = Find(edited.variables, old.name)) {
      ARROW_RETURN_NOT_OK(StoreDifferences(old, *now, draft));
      ARROW_RETURN_NOT_OK(SetDifferences(old.name, old.attrs, now->attrs, draft));
    } else {
      drop.names.push_back({old.name});
    }
  }
  ARROW_RETURN_NOT_OK(PrepareNames(drop, draft));
  ChangeNames(drop, result);
  if (const RecordState::Pointer record = draft.NewRecord())
    result.encoding = record->text()->view();
  return result;
}

}  // namespace lance_nd::edit
