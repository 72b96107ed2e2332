#include "read/plan/units_check.h"

#include "read/plan/row_names.h"

namespace lance_nd::read {

UnitsCheck::UnitsCheck(const arrow::Schema& schema, std::string_view variable)
    : names_(schema), variable_(variable) {
  for (const model::Field& column : names_.FindColumn(variable)) {
    for (const model::Field& units : names_.FindAttribute(column, "units"))
      paths_.push_back(units.path);
  }
}

Status UnitsCheck::Add(const Selected& selected) {
  for (const ColumnPath& path : paths_) {
    if (!selected.columns->Holds(path)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto units, selected.columns->Read({&path, 1}, selected.rows));
    const std::scoped_lock lock(mutex_);
    for (int64_t row = 0; row < units[0]->length(); ++row) {
      const auto spelling = model::TextAt(*units[0], row);
      if (spelling && !spellings_.contains(*spelling)) spellings_.emplace(*spelling);
    }
  }
  return Status::OK();
}

Status UnitsCheck::Judge(const ScanPlan& plan) {
  if (spellings_.size() < 2) return Status::OK();
  const model::Reference reference{SqlName(variable_), "", names_.FindColumn(variable_)};
  ARROW_ASSIGN_OR_RAISE(const auto subject,
                        model::Subject::Make(names_, reference, model::Subject::Use::kValues));
  model::RecordCache records;
  const auto take_notes = [&](const StoredBatch& batch, sql::Notes* notes) -> Result<Ranges> {
    model::Rows rows(batch, records);
    ARROW_ASSIGN_OR_RAISE(const model::Parts parts, subject.Read(rows, model::Depth::kOutline));
    for (const model::Part& part : parts) {
      if (part.form.units.spelling.empty()) continue;
      sql::AddNote(*notes, {sql::Note::Kind::kUnits, {}, subject.spelling(), part.form.units},
                   part.rows);
    }
    return Ranges();
  };
  sql::Ledger ledger(sql::Ledger::Advice::kLeaveOut);
  ARROW_RETURN_NOT_OK(
      plan.ForEachSelected([&](size_t fragment, const Selected& selected) -> Status {
        sql::Notes notes;
        ARROW_RETURN_NOT_OK(
            TestInBatches(*selected.columns, paths_, selected.rows, &notes, take_notes));
        ledger.Add(fragment, notes);
        return Status::OK();
      }));
  return ledger.Judge(NamerOf(*plan.snapshot()));
}

}  // namespace lance_nd::read
