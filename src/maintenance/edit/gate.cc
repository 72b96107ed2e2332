#include "maintenance/edit/gate.h"

#include <arrow/scalar.h>

#include "base/text.h"
#include "base/user_text.h"
#include "maintenance/edit/row/names.h"
#include "maintenance/edit/table_edit.h"
#include "read/plan/scan_plan.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::edit {
namespace {

/// With one row, there is nothing to count and nothing to leave out.
Status JudgeAlone(std::span<const sql::Notes> all, const UsedUnits& expected) {
  UsedUnits found;
  for (const sql::Notes& notes : all) {
    for (const auto& [note, rows] : notes) {
      if (note.kind == sql::Note::Kind::kRefused)
        return note.site.Locate(InvalidArgument("{}", note.text));
    }
    found.Add(notes);
  }
  return expected.CheckFits(found);
}

Result<bool> InRule(const Rule& rule, Result<bool> outcome) {
  if (outcome.ok() || KindOf(outcome.status()) != ErrorKind::kInvalidArgument) return outcome;
  return At(fmt::format("rule {} does not fit it", rule.id), outcome.status());
}

Result<bool> MatchesSplitFile(const std::string& text, const table::Snapshot& file,
                              const UsedUnits& expected, const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto schema, file.ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto predicate, sql::Predicate::ParseForOneRow(text, schema));
  bool matches = false;
  for (const table::Fragment& fragment : file.manifest().fragments) {
    ARROW_ASSIGN_OR_RAISE(const Ranges head, table::ReadLeadingRows(file, fragment));
    read::FragmentColumns columns(file, fragment);
    sql::Notes notes;
    ARROW_ASSIGN_OR_RAISE(const Ranges found,
                          read::MatchRows(columns, predicate, head, &notes, stop));
    ARROW_RETURN_NOT_OK(JudgeAlone({&notes, 1}, expected));
    matches |= !found.empty();
  }
  return matches;
}

}  // namespace

Result<Admission> Admission::Of(const table::Snapshot* latest, std::string_view requirement) {
  Admission admission{.requirement = std::string(Trimmed(requirement))};
  if (!admission.requirement.empty()) {
    ARROW_RETURN_NOT_OK(At(
        "the requirement",
        sql::Predicate::ParseForOneRow(admission.requirement, DatasetRows({}).Schema()).status()));
  }
  if (latest != nullptr) ARROW_RETURN_NOT_OK(ReadRules(latest->manifest()).Value(&admission.rules));
  return admission;
}

Status Gate::Unmet(const std::shared_ptr<const arrow::Schema>& file) const {
  const Status lacks_name = sql::Predicate::Parse(admission_.requirement, file).status();
  const std::string cause = lacks_name.message().substr(0, lacks_name.message().find('\n'));
  return InvalidArgument("it does not meet the requirement {}{}{}", Escape(admission_.requirement),
                         cause.empty() ? "" : ", since in this file ", cause);
}

Result<bool> Gate::Matches(const std::string& predicate, const Compiled& compiled,
                           const DatasetRows& rows, sql::Notes& notes) const {
  if (predicate.empty()) return true;
  ARROW_ASSIGN_OR_RAISE(const sql::Predicate filter,
                        compiled.filter.For(rows, [&](const auto& schema) {
                          return sql::Predicate::ParseForOneRow(predicate, schema);
                        }));
  ARROW_ASSIGN_OR_RAISE(const Ranges found, filter.Match(rows, &notes, stop_));
  return !found.empty();
}

Result<bool> Gate::Apply(const Rule& rule, const Compiled& compiled, Dataset& row) {
  const Edit& edit = rule.edit;
  RowDraft draft(row, records_, [&] { return row.encoding; });
  if (edit.names.empty()) {
    const DatasetRows stored(row);
    std::vector<sql::Notes> notes(1 + edit.set.size());
    ARROW_ASSIGN_OR_RAISE(const bool matches, Matches(edit.filter, compiled, stored, notes[0]));
    if (matches && edit.kind == Edit::Kind::kUpdate) {
      ARROW_ASSIGN_OR_RAISE(const Updater updater,
                            compiled.updater.For(stored, [&](const auto& schema) {
                              return Updater::Make(edit, schema, /*allows_unknown=*/true);
                            }));
      Tally tally;
      const auto no_name = [](int64_t) { return std::string(); };
      ARROW_RETURN_NOT_OK(updater.Apply({stored, {&draft, 1}, no_name, notes, tally, stop_}));
    }
    ARROW_RETURN_NOT_OK(JudgeAlone(notes, rule.units));
    if (edit.kind == Edit::Kind::kDelete) return !matches;
  } else {
    ARROW_RETURN_NOT_OK(PrepareNames(edit, draft));
    ChangeNames(edit, row);
  }
  if (const RecordState::Pointer record = draft.NewRecord()) row.encoding = record->text()->view();
  return true;
}

Result<bool> Gate::Pass(Dataset& row) {
  for (size_t index = 0; index < admission_.rules.size(); ++index) {
    const Rule& rule = admission_.rules[index];
    ARROW_ASSIGN_OR_RAISE(const bool stays, InRule(rule, Apply(rule, compiled_[index], row)));
    if (!stays) return false;
  }
  if (admission_.requirement.empty()) return true;
  sql::Notes notes;
  ARROW_ASSIGN_OR_RAISE(const bool is_met,
                        Matches(admission_.requirement, compiled_.back(), DatasetRows(row), notes));
  ARROW_RETURN_NOT_OK(JudgeAlone({&notes, 1}, {}));
  return is_met ? Result<bool>(true) : Unmet(DatasetRows(row).Schema());
}

Result<bool> Gate::Apply(const Rule& rule, table::SnapshotPointer& file,
                         table::NewFiles& files) const {
  if (rule.edit.kind == Edit::Kind::kDelete) {
    ARROW_ASSIGN_OR_RAISE(const bool matches,
                          MatchesSplitFile(rule.edit.filter, *file, rule.units, stop_));
    return !matches;
  }
  const Control control{stop_};
  TableEdit change(files, {.allows_unknown = true}, control);
  ARROW_ASSIGN_OR_RAISE(std::optional<table::Manifest> next, change.On(*file, rule.edit));
  ARROW_RETURN_NOT_OK(rule.units.CheckFits(change.units()));
  if (change.tally().rows > 0)
    file = std::make_shared<table::Snapshot>(file->environment(), *std::move(next));
  return true;
}

Result<bool> Gate::Pass(table::SnapshotPointer& file, table::NewFiles& files) {
  for (const Rule& rule : admission_.rules) {
    ARROW_ASSIGN_OR_RAISE(const bool stays, InRule(rule, Apply(rule, file, files)));
    if (!stays) return false;
  }
  if (admission_.requirement.empty()) return true;
  ARROW_ASSIGN_OR_RAISE(const bool is_met,
                        MatchesSplitFile(admission_.requirement, *file, {}, stop_));
  ARROW_ASSIGN_OR_RAISE(const auto schema, file->ArrowSchema());
  return is_met ? Result<bool>(true) : Unmet(schema);
}

}  // namespace lance_nd::edit
