#include "sql/predicate.h"

#include <utility>

#include "sql/binding/stats.h"
#include "sql/program.h"
#include "sql/syntax/arrow_expression.h"

namespace lance_nd::sql {
namespace {

Result<const Statement*> AddCondition(std::string_view text, Program& program) {
  ARROW_ASSIGN_OR_RAISE(Syntax syntax, ParseSyntax(text));
  return program.Add(std::move(syntax), std::make_shared<std::string>(text), false);
}

Result<const Statement*> AddCondition(const arrow::compute::Expression& expression,
                                      Program& program) {
  ARROW_ASSIGN_OR_RAISE(Syntax syntax, SyntaxOf(expression, program.schema(), program.names()));
  return program.Add(std::move(syntax), nullptr, false);
}

Result<const Statement*> AddCondition(const Syntax& syntax, Program& program) {
  return program.Add(syntax, nullptr, false);
}

}  // namespace

template <typename Source>
Result<Predicate> Predicate::Make(const Source& source, SchemaPtr schema, Depth depth,
                                  bool allows_unknown) {
  const auto program = std::make_shared<Program>(std::move(schema));
  if (allows_unknown) program->names().AllowUnknown();
  ARROW_ASSIGN_OR_RAISE(const Statement* statement, AddCondition(source, *program));
  const auto bind = [statement, depth, owner = program.get()](Binder& binder,
                                                              Binding& binding) -> Status {
    const Syntax& syntax = statement->syntax;
    binder.SetText(statement->site);
    if (depth == Depth::kOutline) return PruneTest(syntax, binder).Value(&binding.condition);
    ARROW_ASSIGN_OR_RAISE(binding.condition, binder.Condition(syntax, Outcome::kTrue));
    if (binder.is_trial() || !owner->has_variables()) return Status::OK();
    return AddTests(syntax, /*at_points=*/false, binder, binding);
  };
  ARROW_RETURN_NOT_OK(program->Finish(bind));
  return Predicate(program, statement->syntax, depth);
}

Result<Predicate> Predicate::Parse(std::string_view text, SchemaPtr schema) {
  return Make(text, std::move(schema), Depth::kValues);
}

Result<Predicate> Predicate::ParseForOneRow(std::string_view text, SchemaPtr schema) {
  return Make(text, std::move(schema), Depth::kValues, /*allows_unknown=*/true);
}

Result<Predicate> Predicate::Bind(const arrow::compute::Expression& expression,
                                  const SchemaPtr& schema) {
  return Make(expression, schema, Depth::kValues);
}

Result<Predicate> Predicate::ParsePrune(std::string_view text, SchemaPtr schema) {
  return Make(text, std::move(schema), Depth::kOutline);
}

Result<Predicate> Predicate::BindPrune(const arrow::compute::Expression& expression,
                                       const SchemaPtr& schema) {
  return Make(expression, schema, Depth::kOutline);
}

bool Predicate::reads_values() const {
  return depth_ == Depth::kValues && program_->has_variables();
}

bool Predicate::takes_notes() const { return program_->takes_notes(); }

const std::vector<ColumnPath>& Predicate::columns() const { return program_->columns(depth_); }

const std::vector<ColumnPath>& Predicate::outline_columns() const {
  return program_->columns(Depth::kOutline);
}

Result<Ranges> Predicate::Match(const model::StoredRows& rows, Notes* notes,
                                const arrow::StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, program_->Split(rows, depth_, notes, stop));
  Ranges matches;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(const Ranges some, group.Where(group.binding->condition, group.rows));
    matches = Union(matches, some);
  }
  return matches;
}

Result<Ranges> Predicate::Screen(const model::StoredRows& rows, Notes* notes,
                                 const arrow::StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, program_->Split(rows, Depth::kOutline, notes, stop));
  Ranges candidates;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(Ranges some, group.NoteWhatMayBeReached());
    ARROW_ASSIGN_OR_RAISE(some, group.Where(group.binding->stats_test, some));
    candidates = Union(candidates, some);
  }
  return candidates;
}

Result<Ranges> Predicate::RuleOut(int64_t sets, const FindBounds& find) const {
  const auto is_harmless = [this](const Syntax& term) {
    if (!takes_notes()) return true;
    const Result<Predicate> alone = Make(term, SchemaPtr(program_, &program_->schema()), depth_);
    return alone.ok() && !alone->takes_notes();
  };
  return RuleOutSets(*syntax_, program_->schema(), sets, find, is_harmless);
}

}  // namespace lance_nd::sql
