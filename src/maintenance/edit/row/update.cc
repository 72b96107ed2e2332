#include "maintenance/edit/row/update.h"

#include <algorithm>

#include <arrow/scalar.h>
#include <fmt/ranges.h>

#include "base/user_text.h"
#include "maintenance/edit/row/attributes.h"
#include "maintenance/edit/row/values.h"
#include "model/units.h"

namespace lance_nd::edit {
namespace {

std::optional<std::string> SampleText(const ScalarPtr& value) {
  if (!value || !value->is_valid) return std::nullopt;
  if (value->type->id() != arrow::Type::LIST) return value->ToString();
  const model::ArrayPtr items = model::ItemsOf(value);
  std::vector<std::string> texts;
  texts.reserve(items->length());
  for (int64_t i = 0; i < items->length(); ++i)
    texts.push_back(SampleText(items->GetScalar(i).ValueOr(nullptr)).value_or(""));
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

/// Limits in the old units would make readers such as netCDF4 mask the new values.
Status ConvertLimits(const Edit& edit, const std::string& variable, const std::string& old_units,
                     RowDraft& draft) {
  const std::string units = model::TextOf(ValueOf(draft.row(), {variable, "units"}));
  if (units.empty() || old_units.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto convert, model::FindConverter({old_units}, {units}));
  if (!convert || !*convert) return Status::OK();
  for (const std::string_view name : kLimitAttributes) {
    const Target limit{variable, std::string(name)};
    ARROW_ASSIGN_OR_RAISE(const std::vector<model::Number> before, LimitOf(draft, limit));
    if (before.empty() || edit.Sets(limit)) continue;
    std::vector<double> numbers(before.begin(), before.end());
    (*convert)(numbers);
    ARROW_ASSIGN_OR_RAISE(
        const ScalarPtr after,
        model::MakeAttribute(arrow::float64(), {numbers.begin(), numbers.end()}, false));
    ARROW_RETURN_NOT_OK(SetAttribute(draft, limit, after, /*is_literal=*/true));
  }
  return Status::OK();
}

}  // namespace

bool Tally::WantsSampleOf(const std::string& target) const {
  return std::ranges::count(samples, target, &UpdateSample::target) < kSamplesOfTarget;
}

Status Tally::AddChanged(const Target& target, const sql::NewValues& values,
                         const std::function<std::string()>& row,
                         const std::vector<int64_t>& start) {
  points += values.changed->true_count();
  const std::string spelling = target.Spelling();
  for (int64_t point = 0; point < values.changed->length(); ++point) {
    if (!values.changed->Value(point)) continue;
    if (!WantsSampleOf(spelling)) break;
    ARROW_ASSIGN_OR_RAISE(const ScalarPtr before, values.before->GetScalar(point));
    ARROW_ASSIGN_OR_RAISE(const ScalarPtr after, values.after->GetScalar(point));
    std::vector<int64_t> index(values.shape.size());
    for (int64_t axis = std::ssize(index) - 1, rest = point; axis >= 0; --axis) {
      index[axis] = rest % values.shape[axis] + (start.empty() ? 0 : start[axis]);
      rest /= values.shape[axis];
    }
    samples.push_back({row(), spelling, std::move(index), SampleText(before), SampleText(after)});
  }
  return Status::OK();
}

void Tally::Add(const Tally& other) {
  rows += other.rows;
  points += other.points;
  for (const UpdateSample& sample : other.samples) {
    if (WantsSampleOf(sample.target)) samples.push_back(sample);
  }
}

Status RowsToEdit::In(int64_t row, const Status& status) const {
  if (status.ok()) return status;
  const std::string label = name(row);
  return label.empty() ? status : At(label, status);
}

bool HasRefusal(const sql::Notes& notes) {
  return std::ranges::any_of(
      notes, [](const auto& entry) { return entry.first.kind == sql::Note::Kind::kRefused; });
}

Result<Updater> Updater::Make(const Edit& edit, const std::shared_ptr<const arrow::Schema>& schema,
                              bool allows_unknown) {
  Updater updater;
  updater.edit_ = &edit;
  for (const auto& [target, expression, is_for_all_rows] : edit.set) {
    const sql::Setter::Texts texts{target.is_variable() ? target.variable : "", expression,
                                   edit.where, is_for_all_rows};
    ARROW_ASSIGN_OR_RAISE(updater.setters_.emplace_back(),
                          sql::Setter::Make(texts, schema, allows_unknown));
  }
  return updater;
}

bool Updater::IsSameForAllRows() const {
  const auto sets_values = [](const Assignment& one) { return one.target.is_variable(); };
  const auto is_constant = [](const sql::Setter& one) { return one.columns().empty(); };
  return std::ranges::none_of(edit_->set, sets_values) &&
         std::ranges::all_of(setters_, is_constant);
}

Status Updater::Apply(const RowsToEdit& rows, std::span<const size_t> skipped) const {
  for (size_t index = 0; index < setters_.size(); ++index) {
    if (std::ranges::count(skipped, index) > 0) continue;
    ARROW_RETURN_NOT_OK(edit_->set[index].target.is_variable() ? SetValues(index, rows)
                                                               : SetAttributes(index, rows));
  }
  return Status::OK();
}

Status Updater::SetValues(size_t index, const RowsToEdit& rows) const {
  const Target& target = edit_->set[index].target;
  sql::Notes& notes = rows.notes[1 + index];
  ARROW_ASSIGN_OR_RAISE(
      const std::vector<sql::NewValues> all,
      setters_[index].SetValues(rows.stored, sql::Setter::Give::kChangedRows, notes, rows.stop));
  if (HasRefusal(notes)) return Status::OK();
  for (const sql::NewValues& values : all) {
    RowDraft& draft = rows.drafts[values.row];
    const Result<ValueStore> store = ValueStore::Of(draft, target.variable, values);
    ARROW_RETURN_NOT_OK(
        rows.In(values.row, store.ok() ? store->Store(draft, values) : store.status()));
    draft.is_changed = true;
    draft.updated_variables.push_back(target.variable);
    ARROW_RETURN_NOT_OK(
        rows.tally.AddChanged(target, values, [&] { return rows.name(values.row); }));
  }
  return Status::OK();
}

Result<bool> Updater::SetInRow(const Target& target, RowDraft& draft, const ScalarPtr& value,
                               bool is_literal) const {
  const bool follows_values = target.attribute == "units" &&
                              std::ranges::count(draft.updated_variables, target.variable) > 0;
  const std::string old_units = follows_values ? model::TextOf(ValueOf(draft.row(), target)) : "";
  ARROW_ASSIGN_OR_RAISE(const bool is_changed,
                        SetAttribute(draft, target, value->is_valid ? value : nullptr, is_literal));
  if (is_changed && follows_values)
    ARROW_RETURN_NOT_OK(ConvertLimits(*edit_, target.variable, old_units, draft));
  return is_changed;
}

Status Updater::SetAttributes(size_t index, const RowsToEdit& rows) const {
  const Target& target = edit_->set[index].target;
  const Ranges wanted = model::RowsWhere(Complement({}, rows.stored.size()), [&](int64_t row) {
    RowDraft& draft = rows.drafts[row];
    return (edit_->where.empty() || !draft.updated_variables.empty()) &&
           (target.variable.empty() || draft.FindVariable(target.variable) != nullptr);
  });
  if (wanted.empty()) return Status::OK();
  sql::Notes& notes = rows.notes[1 + index];
  ARROW_ASSIGN_OR_RAISE(const std::vector<sql::NewAttributes> all,
                        setters_[index].SetAttribute(rows.stored, wanted, notes, rows.stop));
  if (HasRefusal(notes)) return Status::OK();
  const std::string spelling = target.Spelling();
  bool wants_samples = rows.tally.WantsSampleOf(spelling);
  for (const sql::NewAttributes& some : all) {
    const model::ArrayPtr each = some.values.is_array() ? some.values.make_array() : nullptr;
    ARROW_RETURN_NOT_OK(model::ForEachRow(some.rows, [&](int64_t row) -> Status {
      RowDraft& draft = rows.drafts[row];
      const ScalarPtr before = wants_samples ? ValueOf(draft.row(), target) : nullptr;
      ARROW_ASSIGN_OR_RAISE(const ScalarPtr value,
                            each ? each->GetScalar(row) : some.values.scalar());
      const Result<bool> is_changed = SetInRow(target, draft, value, some.is_literal);
      ARROW_RETURN_NOT_OK(rows.In(row, is_changed.status()));
      draft.is_changed |= *is_changed;
      if (!*is_changed || !wants_samples) return Status::OK();
      rows.tally.samples.push_back({rows.name(row),
                                    spelling,
                                    {},
                                    SampleText(before),
                                    SampleText(ValueOf(draft.row(), target))});
      wants_samples = rows.tally.WantsSampleOf(spelling);
      return Status::OK();
    }));
  }
  return Status::OK();
}

}  // namespace lance_nd::edit
