#include "sql/points.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <arrow/array/array_primitive.h>

#include "sql/binding/stats.h"
#include "sql/grid/point_columns.h"
#include "sql/sort_key.h"

namespace lance_nd::sql {
namespace {

/// The walk over the rows of one group.
class GroupWalk {
 public:
  Status Start(Group group) {
    group_ = std::move(group);
    outputs_ = group_.binding->outputs;
    ARROW_ASSIGN_OR_RAISE(group_.rows, group_.Where(group_.binding->gate, group_.rows));
    ARROW_ASSIGN_OR_RAISE(const Batch batch, group_.BatchOf(group_.rows));
    return rows().empty() ? Status::OK()
                          : GridWalker::Make(*group_.binding->grid, batch).Value(&walker_);
  }

  Status ConvertTo(const arrow::Schema& schema) {
    for (int i = 0; i < schema.num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(outputs_[i], InColumnType(outputs_[i], schema.field(i)->type()));
    }
    return Status::OK();
  }

  const Ranges& rows() const { return group_.rows; }

  /// The columns of some more matching points in the rows before `end`. None if there are no more.
  Result<arrow::ArrayVector> Next(int64_t end) {
    arrow::ArrayVector columns;
    while (walker_ && columns.empty()) {
      ARROW_ASSIGN_OR_RAISE(Block block, walker_->Next(end));
      if (block.length == 0) break;
      ARROW_ASSIGN_OR_RAISE(columns, Matching(walker_->BatchOf(block)));
    }
    return columns;
  }

 private:
  Result<arrow::ArrayVector> Matching(Batch points) const {
    arrow::ArrayVector columns;
    ARROW_ASSIGN_OR_RAISE(const Datum holds, group_.binding->condition->Evaluate(points));
    ARROW_ASSIGN_OR_RAISE(const auto mask, ToArray(holds, points.length));
    const int64_t count = static_cast<const arrow::BooleanArray&>(*mask).true_count();
    if (count == 0) return columns;
    if (count < points.length) points.wanted = mask;
    for (const NodePtr& output : outputs_) {
      ARROW_ASSIGN_OR_RAISE(Datum values, output->Evaluate(points));
      if (values.is_array() && count < points.length) {
        ARROW_ASSIGN_OR_RAISE(values, CallArrow("array_filter", {values, mask}));
      }
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ToArray(values, count));
    }
    return columns;
  }

  Group group_;
  Nodes outputs_;
  std::unique_ptr<GridWalker> walker_;
};

class PointsOfRows final : public arrow::RecordBatchReader {
 public:
  PointsOfRows(std::shared_ptr<const Program> program,
               std::shared_ptr<const model::StoredRows> rows, std::shared_ptr<arrow::Schema> schema)
      : program_(std::move(program)), rows_(std::move(rows)), schema_(std::move(schema)) {}

  Status Start(const arrow::StopToken& stop) {
    ARROW_ASSIGN_OR_RAISE(auto groups, program_->Split(*rows_, Depth::kValues, nullptr, stop));
    for (Group& group : groups) {
      GroupWalk& walk = walks_.emplace_back();
      ARROW_RETURN_NOT_OK(walk.Start(std::move(group)));
      if (!walk.rows().empty()) ARROW_RETURN_NOT_OK(walk.ConvertTo(*schema_));
      for (const Range& range : walk.rows()) turns_.push_back({range.end, &walk});
    }
    std::ranges::sort(turns_, {}, &Turn::end);
    // A group goes on without a break until another has a row.
    for (size_t i = 0; i + 1 < turns_.size(); ++i) {
      if (turns_[i].walk == turns_[i + 1].walk) turns_[i].walk = nullptr;
    }
    std::erase_if(turns_, [](const Turn& turn) { return turn.walk == nullptr; });
    return Status::OK();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    for (*batch = nullptr; !turns_.empty(); turns_.pop_front()) {
      ARROW_ASSIGN_OR_RAISE(const auto columns, turns_.front().walk->Next(turns_.front().end));
      if (columns.empty()) continue;
      *batch = arrow::RecordBatch::Make(schema_, columns[0]->length(), columns);
      break;
    }
    return Status::OK();
  }

 private:
  struct Turn {
    int64_t end;
    GroupWalk* walk;
  };

  const std::shared_ptr<const Program> program_;
  const std::shared_ptr<const model::StoredRows> rows_;
  const std::shared_ptr<arrow::Schema> schema_;
  std::deque<GroupWalk> walks_;
  std::deque<Turn> turns_;
};

}  // namespace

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
        ARROW_RETURN_NOT_OK(AddTests(where_->syntax, /*at_points=*/true, binder, binding));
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
  ARROW_ASSIGN_OR_RAISE(auto groups, plan_->program.Split(rows, Depth::kOutline, notes, stop));
  Ranges candidates;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(Ranges some, group.NoteWhatMayBeReached());
    if (some.empty()) continue;
    const Nodes& outputs = group.binding->outputs;
    for (size_t i = 0; i < outputs.size(); ++i) types.Add(i, {outputs[i]->type, Count(some)});
    ARROW_ASSIGN_OR_RAISE(some, group.Where(group.binding->stats_test, some));
    candidates = Union(candidates, some);
  }
  return candidates;
}

Status PointQuery::TakeNotes(const model::StoredRows& rows, Notes& notes,
                             const arrow::StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, plan_->program.Split(rows, Depth::kValues, &notes, stop));
  for (Group& group : groups) {
    GroupWalk walk;
    ARROW_RETURN_NOT_OK(walk.Start(std::move(group)));
    for (bool has_more = true; has_more;) {
      ARROW_ASSIGN_OR_RAISE(const auto points, walk.Next(rows.size()));
      has_more = !points.empty();
    }
  }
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

Result<std::shared_ptr<arrow::RecordBatchReader>> PointQuery::Points(
    std::shared_ptr<const model::StoredRows> rows, std::shared_ptr<arrow::Schema> schema,
    const arrow::StopToken& stop) const {
  const std::shared_ptr<const Program> program(plan_, &plan_->program);
  auto reader = std::make_shared<PointsOfRows>(program, std::move(rows), std::move(schema));
  ARROW_RETURN_NOT_OK(reader->Start(stop));
  return reader;
}

}  // namespace lance_nd::sql
