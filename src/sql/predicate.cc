#include "sql/predicate.h"

#include <utility>

#include "sql/binding/screening.h"
#include "sql/binding/stats.h"
#include "sql/program.h"
#include "sql/syntax/arrow_expression.h"

namespace lance_nd::sql {
namespace {

Status MakeFilter(Syntax syntax, std::shared_ptr<const std::string> source, Program& program) {
  ARROW_ASSIGN_OR_RAISE(const Statement* filter,
                        program.Add(std::move(syntax), std::move(source), false));
  return program.Finish([filter, &program](Binder& binder, Binding& binding) -> Status {
    binder.SetText(filter->site);
    ARROW_ASSIGN_OR_RAISE(binding.condition, binder.Condition(filter->syntax, Outcome::kTrue));
    if (binder.is_trial() || !program.has_variables()) return Status::OK();
    return AddTestsOfRows(filter->syntax, binder, binding);
  });
}

Status MakePrune(Syntax syntax, std::shared_ptr<const std::string> source, Program& program) {
  ARROW_ASSIGN_OR_RAISE(const Statement* prune,
                        program.Add(std::move(syntax), std::move(source), false));
  return program.Finish([prune](Binder& binder, Binding& binding) {
    binder.SetText(prune->site);
    return PruneTest(prune->syntax, binder).Value(&binding.condition);
  });
}

}  // namespace

Result<Predicate> Predicate::Parse(std::string_view text, SchemaPtr schema) {
  ARROW_ASSIGN_OR_RAISE(Syntax syntax, ParseSyntax(text));
  const auto program = std::make_shared<Program>(std::move(schema));
  ARROW_RETURN_NOT_OK(MakeFilter(std::move(syntax), std::make_shared<std::string>(text), *program));
  return Predicate(program, Depth::kValues);
}

Result<Predicate> Predicate::Bind(const arrow::compute::Expression& expression,
                                  const SchemaPtr& schema) {
  const auto program = std::make_shared<Program>(schema);
  ARROW_ASSIGN_OR_RAISE(Syntax syntax, SyntaxOf(expression, *schema, program->names()));
  ARROW_RETURN_NOT_OK(MakeFilter(std::move(syntax), nullptr, *program));
  return Predicate(program, Depth::kValues);
}

Result<Predicate> Predicate::ParsePrune(std::string_view text, SchemaPtr schema) {
  ARROW_ASSIGN_OR_RAISE(Syntax syntax, ParseSyntax(text));
  const auto program = std::make_shared<Program>(std::move(schema));
  ARROW_RETURN_NOT_OK(MakePrune(std::move(syntax), std::make_shared<std::string>(text), *program));
  return Predicate(program, Depth::kOutline);
}

Result<Predicate> Predicate::BindPrune(const arrow::compute::Expression& expression,
                                       const SchemaPtr& schema) {
  const auto program = std::make_shared<Program>(schema);
  ARROW_ASSIGN_OR_RAISE(Syntax syntax, SyntaxOf(expression, *schema, program->names()));
  ARROW_RETURN_NOT_OK(MakePrune(std::move(syntax), nullptr, *program));
  return Predicate(program, Depth::kOutline);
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
  const auto evaluation = program_->Start(rows, notes, stop);
  ARROW_ASSIGN_OR_RAISE(std::vector<Group> groups, program_->Split(*evaluation, depth_));
  Ranges matches;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(const Ranges some,
                          group.Where(group.binding->condition, *evaluation, group.rows));
    matches = Union(matches, some);
  }
  return matches;
}

Result<Ranges> Predicate::Screen(const model::StoredRows& rows, Notes* notes,
                                 const arrow::StopToken& stop) const {
  const auto evaluation = program_->Start(rows, notes, stop);
  ARROW_ASSIGN_OR_RAISE(std::vector<Group> groups, program_->Split(*evaluation, Depth::kOutline));
  Ranges candidates;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(Ranges some, NoteWhatMayBeReached(group, *evaluation));
    ARROW_ASSIGN_OR_RAISE(some, group.Where(group.binding->stats_test, *evaluation, some));
    candidates = Union(candidates, some);
  }
  return candidates;
}

}  // namespace lance_nd::sql
