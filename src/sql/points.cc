#include "sql/points.h"

#include <algorithm>
#include <utility>

#include "sql/binding/screening.h"
#include "sql/binding/stats.h"
#include "sql/grid/point_columns.h"
#include "sql/grid/point_reader.h"
#include "sql/sort_key.h"

namespace lance_nd::sql {

static_assert(GridWalker::kBlockPoints <= PointQuery::kMaxBatchRows);

class PointQuery::Plan {
 public:
  struct Column {
    const Statement* statement;
    std::string name;
    /// For a message that suggests another expression.
    std::string expression;
    bool is_key = false;
  };

  explicit Plan(SchemaPtr schema) : program(std::move(schema)) {}

  Status Make(const Texts& texts) {
    if (texts.select.empty()) return InvalidArgument("select at least one variable");
    if (!Trimmed(texts.where).empty()) {
      ARROW_ASSIGN_OR_RAISE(Syntax syntax, ParseSyntax(texts.where));
      ARROW_ASSIGN_OR_RAISE(where_, Add(std::move(syntax), texts.where));
    }
    for (const std::string& text : texts.select) ARROW_RETURN_NOT_OK(AddSelected(text));
    for (const std::string& text : texts.order_by) ARROW_RETURN_NOT_OK(AddKey(text));
    return program.Finish(
        [this](Binder& binder, Binding& binding) { return Bind(binder, binding); });
  }

  Program program;
  std::vector<Column> columns;
  std::vector<arrow::compute::SortKey> order;

 private:
  Result<const Statement*> Add(Syntax syntax, const std::string& text,
                               model::Subject::Use use = model::Subject::Use::kValues) {
    return program.Add(std::move(syntax), std::make_shared<std::string>(text), true, use);
  }

  Status AddSelected(const std::string& text) {
    NamedSyntax named;
    if (std::optional<Syntax> exact = ExactName(text, program.names())) {
      named = {*std::move(exact), "", text};
    } else {
      ARROW_ASSIGN_OR_RAISE(named, ParseSelected(text));
    }
    if (std::ranges::count(columns, named.name, &Column::name) > 0) {
      return InvalidArgument("{} is selected twice", SqlName(named.name));
    }
    const bool is_name = named.syntax.kind == Syntax::Kind::kName;
    std::string expression = is_name ? SqlName(named.syntax.text) : std::string(named.expression);
    ARROW_ASSIGN_OR_RAISE(const Statement* statement, Add(std::move(named.syntax), text));
    columns.push_back({statement, std::move(named.name), std::move(expression)});
    return Status::OK();
  }

  Result<NamedSyntax> ParseSelected(const std::string& text) {
    Result<NamedSyntax> named = ParseNamedSyntax(text);
    // Without a blank or a bracket, it was meant as a name.
    const bool is_plain = text.find_first_of(" (`'\"") == std::string::npos;
    if (is_plain && (!named.ok() || IsConstant(named->syntax)))
      return program.names().Bare(text).status();
    ARROW_RETURN_NOT_OK(named);
    if (named->syntax.kind == Syntax::Kind::kName && named->name == named->expression) {
      named->name = named->syntax.text;
    }
    return named;
  }

  Status AddKey(const std::string& text) {
    ARROW_ASSIGN_OR_RAISE(KeySyntax key, ParseKey(text, program.names()));
    auto column = columns.end();
    if (key.syntax.kind == Syntax::Kind::kName) {
      // A variable is read anew, as times if it has them.
      column = std::ranges::find_if(columns, [&](const Column& one) {
        const Syntax& selected = one.statement->syntax;
        return one.name == key.syntax.text &&
               (selected.kind != Syntax::Kind::kName || selected.text != one.name);
      });
    }
    order.emplace_back(static_cast<int>(column - columns.begin()),
                       key.is_descending ? arrow::compute::SortOrder::Descending
                                         : arrow::compute::SortOrder::Ascending);
    if (column != columns.end()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Statement* statement,
                          Add(std::move(key.syntax), text, model::Subject::Use::kTimes));
    columns.push_back({statement, text, "", true});
    return Status::OK();
  }

  bool SelectsUnitsOf(const Syntax& name) const {
    return std::ranges::any_of(columns, [&](const Column& column) {
      const Syntax& path = column.statement->syntax;
      if (column.is_key || !path.IsPath() || path.kind != Syntax::Kind::kField) return false;
      const Syntax& attrs = path.children[0];
      return path.text == "units" && attrs.kind == Syntax::Kind::kField &&
             attrs.children[0].kind == Syntax::Kind::kName && attrs.children[0].text == name.text;
    });
  }

  /// Whether it has the magnitude of a variable whose units the result does not show.
  bool HidesUnits(const Syntax& syntax) const {
    if (syntax.kind == Syntax::Kind::kName) return !SelectsUnitsOf(syntax);
    if (syntax.kind == Syntax::Kind::kField && syntax.text != model::kValues) return false;
    return std::ranges::any_of(syntax.children,
                               [&](const Syntax& child) { return HidesUnits(child); });
  }

  Status BindColumn(const Column& column, Binder& binder, GridBuilder& grid,
                    Binding& binding) const {
    const Syntax& syntax = column.statement->syntax;
    binder.SetText(column.statement->site);
    ARROW_ASSIGN_OR_RAISE(const NodePtr values,
                          binder.Value(syntax, column.is_key || HidesUnits(syntax), &grid));
    const Result<NodePtr> output =
        column.is_key ? AsOrderKey(values) : AsOutput(values, column.expression);
    binding.outputs.push_back(output.ok() ? Located(*output, binder.SiteOf(syntax))
                                          : binder.Refuse(syntax, output.status()));
    return Status::OK();
  }

  Status Bind(Binder& binder, Binding& binding) const {
    // The dimensions are refused as a whole, and so at no place.
    GridBuilder grid(binding.scope, {.text_number = UINT32_MAX});
    binding.condition = BooleanConstant(true);
    if (where_ != nullptr) {
      binder.SetText(where_->site);
      ARROW_ASSIGN_OR_RAISE(binding.condition,
                            binder.Condition(where_->syntax, Outcome::kTrue, &grid));
      if (!binder.is_trial())
        ARROW_RETURN_NOT_OK(AddTestsOfPoints(where_->syntax, binder, binding));
    }
    for (const Column& column : columns) {
      if (!column.is_key) ARROW_RETURN_NOT_OK(BindColumn(column, binder, grid, binding));
    }
    if (!grid.has_variables() && grid.lacks_variable()) binding.gate = BooleanConstant(false);
    grid.StopSpanning();
    for (const Column& column : columns) {
      if (column.is_key) ARROW_RETURN_NOT_OK(BindColumn(column, binder, grid, binding));
    }
    binding.grid = binder.FinishGrid(grid);
    return Status::OK();
  }

  const Statement* where_ = nullptr;
};

void PointQuery::Types::Add(size_t column, const Seen& seen) {
  if (FamilyOf(seen.type) == Family::kNull) return;
  of_column_.resize(std::max(of_column_.size(), column + 1));
  std::vector<Seen>& all = of_column_[column];
  const auto known =
      std::ranges::find_if(all, [&](const Seen& one) { return one.type->Equals(seen.type); });
  (known == all.end() ? all.emplace_back(Seen{seen.type}) : *known).rows += seen.rows;
}

void PointQuery::Types::Add(const Types& other) {
  for (size_t column = 0; column < other.of_column_.size(); ++column) {
    for (const Seen& seen : other.of_column_[column]) Add(column, seen);
  }
}

Result<PointQuery> PointQuery::Make(const Texts& texts, SchemaPtr schema) {
  const auto plan = std::make_shared<Plan>(std::move(schema));
  ARROW_RETURN_NOT_OK(plan->Make(texts));
  PointQuery query;
  query.plan_ = plan;
  return query;
}

const std::vector<ColumnPath>& PointQuery::columns(Depth depth) const {
  return plan_->program.columns(depth);
}

const std::vector<arrow::compute::SortKey>& PointQuery::order() const { return plan_->order; }

Result<Ranges> PointQuery::Screen(const model::StoredRows& rows, Notes* notes,
                                  const arrow::StopToken& stop, Types& types) const {
  const auto evaluation = plan_->program.Start(rows, notes, stop);
  ARROW_ASSIGN_OR_RAISE(std::vector<Group> groups,
                        plan_->program.Split(*evaluation, Depth::kOutline));
  Ranges candidates;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(Ranges some, NoteWhatMayBeReached(group, *evaluation));
    if (some.empty()) continue;
    const Nodes& outputs = group.binding->outputs;
    for (size_t i = 0; i < outputs.size(); ++i) types.Add(i, {outputs[i]->type, Count(some)});
    ARROW_ASSIGN_OR_RAISE(some, group.Where(group.binding->stats_test, *evaluation, some));
    candidates = Union(candidates, some);
  }
  return candidates;
}

Status PointQuery::TakeNotes(const model::StoredRows& rows, Notes& notes,
                             const arrow::StopToken& stop) const {
  return WalkPoints(plan_->program, rows, notes, stop);
}

std::variant<std::shared_ptr<arrow::Schema>, PointQuery::Misfit> PointQuery::SchemaFor(
    Types types) const {
  arrow::FieldVector fields;
  types.of_column_.resize(plan_->columns.size());
  for (size_t i = 0; i < plan_->columns.size(); ++i) {
    const Plan::Column& column = plan_->columns[i];
    for (const auto& trial : plan_->program.trials()) {
      if (types.of_column_[i].empty()) types.Add(i, {trial->outputs[i]->type});
    }
    std::ranges::sort(types.of_column_[i], std::greater(), [](const Types::Seen& one) {
      return std::tuple(FamilyOf(one.type) == Family::kText, one.rows, one.type->fingerprint());
    });
    TypePtr type = arrow::null();
    for (const Types::Seen& seen : types.of_column_[i]) {
      if (const Result<TypePtr> common = ColumnType(type, seen.type); common.ok()) {
        type = *common;
        continue;
      }
      const std::string cause =
          fmt::format("{} is {} in other rows, and one column cannot also hold {}",
                      Printable(column.name), TypeName(type), TypeName(seen.type));
      return Misfit{i, seen.type, {.site = column.statement->site, .text = cause}};
    }
    fields.push_back(arrow::field(column.name, std::move(type)));
  }
  return arrow::schema(std::move(fields));
}

Status PointQuery::Refuse(const Misfit& misfit, const model::StoredRows& rows, Notes& notes,
                          const arrow::StopToken& stop) const {
  const auto evaluation = plan_->program.Start(rows, nullptr, stop);
  ARROW_ASSIGN_OR_RAISE(std::vector<Group> groups,
                        plan_->program.Split(*evaluation, Depth::kOutline));
  for (Group& group : groups) {
    const Family family = FamilyOf(group.binding->outputs[misfit.column]->type);
    const Family refused = FamilyOf(misfit.type);
    if (family != refused && !(IsNumeric(family) && IsNumeric(refused))) continue;
    if (family >= Family::kList &&
        !group.binding->outputs[misfit.column]->type->Equals(misfit.type))
      continue;
    ARROW_ASSIGN_OR_RAISE(const Ranges some,
                          group.Where(group.binding->gate, *evaluation, group.rows));
    AddNote(notes, misfit.note, some);
  }
  return Status::OK();
}

Result<std::shared_ptr<arrow::RecordBatchReader>> PointQuery::Points(
    std::shared_ptr<const model::StoredRows> rows, std::shared_ptr<arrow::Schema> schema,
    const arrow::StopToken& stop) const {
  return ReadPoints({plan_, &plan_->program}, std::move(rows), std::move(schema), stop);
}

}  // namespace lance_nd::sql
