#include "sql/points.h"

#include <algorithm>
#include <map>
#include <utility>

#include "sql/binding/stats.h"
#include "sql/grid/point_columns.h"
#include "sql/point_walk.h"

namespace lance_nd::sql {

static_assert(Grid::kBlockPoints <= PointQuery::kMaxBatchRows);

class PointQuery::Plan {
 public:
  struct Column {
    const Statement* statement;
    std::string name;
    /// For a message that suggests another expression.
    std::string expression;
    Role role = Role::kSelected;
    bool only_spans = false;

    bool is_key() const { return role == Role::kOrderKey; }
  };

  explicit Plan(SchemaPtr schema) : program(std::move(schema)) {}

  Status Make(const Texts& texts) {
    ARROW_ASSIGN_OR_RAISE(const auto request, QueryRequest::Parse(texts, program.names()));
    if (!Trimmed(texts.where).empty()) {
      ARROW_ASSIGN_OR_RAISE(Syntax syntax, ParseSyntax(texts.where));
      ARROW_ASSIGN_OR_RAISE(
          where_, program.Add(std::move(syntax), std::make_shared<std::string>(texts.where), true));
    }
    program.StopWantingBounds();
    ARROW_RETURN_NOT_OK(request.is_grouped() ? AddGroupInputs(request) : AddColumns(request));
    num_selected = static_cast<int>(request.selected.size());
    prefers_micros = texts.prefers_micros;
    labels = Labels(request.selected, program.names());
    return program.Finish(
        [this](Binder& binder, Binding& binding) { return Bind(binder, binding); });
  }

  Program program;
  std::vector<Column> columns;
  std::optional<Grouping> grouping;
  int num_selected = 0;
  bool prefers_micros = false;
  std::vector<arrow::compute::SortKey> order;
  Labels labels;

 private:
  Result<Column> MakeColumn(const QueryItem& item, Role role) {
    using Use = model::Subject::Use;
    const Use use = role == Role::kOrderKey ? Use::kTimes
                    : item.only_spans       ? Use::kShape
                                            : Use::kValues;
    ARROW_ASSIGN_OR_RAISE(const Statement* statement,
                          program.Add(item.syntax, item.site.source, true, use));
    return Column{statement, item.name, item.expression, role, item.only_spans};
  }

  Status AddColumns(const QueryRequest& request) {
    using arrow::compute::SortOrder;
    for (const QueryItem& item : request.selected) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), MakeColumn(item, Role::kSelected));
    }
    for (const QueryKey& key : request.order_by) {
      order.emplace_back(static_cast<int>(key.selected.value_or(columns.size())),
                         key.is_descending ? SortOrder::Descending : SortOrder::Ascending);
      if (key.selected) continue;
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), MakeColumn(key.item, Role::kOrderKey));
    }
    return Status::OK();
  }

  Status AddGroupInputs(const QueryRequest& request) {
    ARROW_ASSIGN_OR_RAISE(grouping, Grouping::Make(request, program.names()));
    std::vector<Column> expressions;
    for (const QueryItem& item : grouping->expressions()) {
      ARROW_ASSIGN_OR_RAISE(expressions.emplace_back(), MakeColumn(item, Role::kSelected));
    }
    for (const auto& [expression, role] : grouping->inputs())
      columns.emplace_back(expressions[expression]).role = role;
    order = grouping->order();
    return Status::OK();
  }

  bool SelectsUnitsOf(const Syntax& name) const {
    return std::ranges::any_of(columns, [&](const Column& column) {
      const Syntax& path = column.statement->syntax;
      const bool is_shown = column.role == Role::kSelected || column.role == Role::kGroupKey;
      if (!is_shown || !path.IsPath() || path.kind != Syntax::Kind::kField) return false;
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

  /// `bound` has the expressions of the earlier columns.
  Status BindColumn(const Column& column, Binder& binder, GridBuilder& grid,
                    std::map<const Statement*, NodePtr>& bound, Binding& binding) const {
    const Syntax& syntax = column.statement->syntax;
    if (column.only_spans) {
      binding.outputs.push_back(NullConstant(arrow::null()));
      return grid.Value(binding.scope.subjects().IndexOf(syntax)).status();
    }
    binder.SetText(column.statement->site);
    NodePtr& values = bound[column.statement];
    if (!values) {
      const bool is_measured =
          column.is_key() || (column.role != Role::kCounted && HidesUnits(syntax));
      ARROW_ASSIGN_OR_RAISE(values, binder.Value(syntax, is_measured, &grid));
      if (grouping) values = Shared(values);
    }
    const Result<NodePtr> output = grouping          ? AsGroupInput(values, column.role)
                                   : column.is_key() ? AsOrderKey(values)
                                                     : AsOutput(values, column.expression);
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
        ARROW_RETURN_NOT_OK(AddTests(where_->syntax, /*at_points=*/true, binder, binding));
    }
    std::map<const Statement*, NodePtr> bound;
    for (const Column& column : columns) {
      if (!column.is_key()) ARROW_RETURN_NOT_OK(BindColumn(column, binder, grid, bound, binding));
    }
    if (!grid.has_variables() && grid.lacks_variable()) binding.gate = BooleanConstant(false);
    grid.StopSpanning();
    for (const Column& column : columns) {
      if (column.is_key()) ARROW_RETURN_NOT_OK(BindColumn(column, binder, grid, bound, binding));
    }
    binding.grid = binder.FinishGrid(grid);
    // Groups hand no blocks to a reader, and each block costs a call of Arrow for every term.
    if (grouping) binding.grid->block_points *= 4;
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
  if (known == all.end()) return all.push_back(seen);
  known->rows += seen.rows;
  known->rounds_to_micros &= seen.rounds_to_micros;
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

const Grouping* PointQuery::grouping() const {
  return plan_->grouping ? &*plan_->grouping : nullptr;
}

int PointQuery::num_selected() const { return plan_->num_selected; }

const Labels& PointQuery::labels() const { return plan_->labels; }

Result<Ranges> PointQuery::Screen(const model::StoredRows& rows, Notes* notes,
                                  const arrow::StopToken& stop, Types& types) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, plan_->program.Split(rows, Depth::kOutline, notes, stop));
  Ranges candidates;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(Ranges some, group.NoteWhatMayBeReached());
    if (some.empty()) continue;
    const Nodes& outputs = group.binding->outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Syntax& syntax = plan_->columns[i].statement->syntax;
      const bool rounds = plan_->prefers_micros && syntax.IsPath() &&
                          group.binding->scope.FormOf(syntax).rounds_to_micros;
      types.Add(i, {outputs[i]->type, Count(some), rounds});
    }
    ARROW_ASSIGN_OR_RAISE(some, group.Where(group.binding->stats_test, some));
    candidates = Union(candidates, some);
  }
  return candidates;
}

Status PointQuery::TakeNotes(const model::StoredRows& rows, Notes& notes,
                             const arrow::StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, plan_->program.Split(rows, Depth::kValues, &notes, stop));
  for (Group& group : groups) ARROW_RETURN_NOT_OK(VisitPoints(std::move(group)));
  return Status::OK();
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
      const Result<TypePtr> common = plan_->grouping ? GroupInputType(type, seen.type, column.role)
                                                     : ColumnType(type, seen.type);
      if (common.ok()) {
        type = *common;
        continue;
      }
      const std::string cause =
          fmt::format("{} is {} in other rows, and one column cannot also hold {}",
                      Printable(column.name), TypeName(type), TypeName(seen.type));
      return Misfit{i, seen.type, {.site = column.statement->site, .text = cause}};
    }
    if (column.role == Role::kSummed && FamilyOf(type) == Family::kNull) type = arrow::float64();
    if (type->id() == arrow::Type::TIMESTAMP && types.of_column_[i][0].rounds_to_micros)
      type = model::TimeType(model::Calendar::kProleptic);
    fields.push_back(arrow::field(column.name, std::move(type)));
  }
  return arrow::schema(std::move(fields));
}

Status PointQuery::Refuse(const Misfit& misfit, const model::StoredRows& rows, Notes& notes,
                          const arrow::StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, plan_->program.Split(rows, Depth::kOutline, nullptr, stop));
  for (Group& group : groups) {
    const TypePtr& type = group.binding->outputs[misfit.column]->type;
    const Family family = FamilyOf(type);
    const Family refused = FamilyOf(misfit.type);
    if (family != refused && !(IsNumeric(family) && IsNumeric(refused))) continue;
    if (family >= Family::kList && !type->Equals(misfit.type)) continue;
    ARROW_ASSIGN_OR_RAISE(const Ranges some, group.Where(group.binding->gate, group.rows));
    AddNote(notes, misfit.note, some);
  }
  return Status::OK();
}

Result<std::unique_ptr<PointSource>> PointQuery::Points(
    std::shared_ptr<const model::StoredRows> rows, const arrow::Schema& schema,
    const arrow::StopToken& stop, Share share) const {
  return WalkPoints({plan_, &plan_->program}, std::move(rows), schema,
                    plan_->grouping ? plan_->grouping->num_keys() : 0, stop, share);
}

}  // namespace lance_nd::sql
