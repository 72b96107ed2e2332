#include "sql/points.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "sql/binder.h"
#include "sql/compiled.h"
#include "sql/source.h"
#include "sql/stats.h"

namespace lance_nd::sql {
namespace {

static_assert(GridWalker::kBlockPoints <= PointQuery::kMaxBatchRows);

struct Plan {
  Grid grid;
  NodePtr condition;
  Nodes outputs;
  std::shared_ptr<arrow::Schema> schema;
};

class PointReader final : public arrow::RecordBatchReader {
 public:
  PointReader(std::shared_ptr<const Plan> plan, std::unique_ptr<GridWalker> walker)
      : plan_(std::move(plan)), walker_(std::move(walker)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return plan_->schema; }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    for (*batch = nullptr; *batch == nullptr;) {
      ARROW_ASSIGN_OR_RAISE(Block block, walker_->Next());
      if (block.length == 0) break;
      ARROW_ASSIGN_OR_RAISE(*batch, Matching(block));
    }
    return Status::OK();
  }

 private:
  /// Null if no point matches.
  Result<std::shared_ptr<arrow::RecordBatch>> Matching(Block& block) const {
    const Batch points{block.length, &block.values};
    ARROW_ASSIGN_OR_RAISE(const Datum holds, plan_->condition->Evaluate(points));
    ARROW_ASSIGN_OR_RAISE(const auto mask, ToArray(holds, block.length));
    const int64_t count = static_cast<const arrow::BooleanArray&>(*mask).true_count();
    if (count == 0) return nullptr;
    arrow::ArrayVector columns;
    for (const NodePtr& output : plan_->outputs) {
      ARROW_ASSIGN_OR_RAISE(Datum values, output->Evaluate(points));
      if (values.is_array() && count < block.length) {
        ARROW_ASSIGN_OR_RAISE(values, CallArrow("array_filter", {values, mask}));
      }
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ToArray(values, count));
    }
    return arrow::RecordBatch::Make(plan_->schema, count, std::move(columns));
  }

  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<GridWalker> walker_;
};

class CompiledQuery final : public PointQuery {
 public:
  CompiledQuery(Plan plan, const NodePtr& stats_test)
      : plan_(std::make_shared<Plan>(std::move(plan))),
        inputs_(plan_->grid.RowNodes()),
        stats_test_(stats_test ? MakePredicate(stats_test) : nullptr) {}

  const std::vector<ColumnPath>& columns() const override { return inputs_.columns(); }
  const std::shared_ptr<arrow::Schema>& output_schema() const override { return plan_->schema; }
  std::shared_ptr<const Predicate> StatsTest() const override { return stats_test_; }

  Result<std::shared_ptr<arrow::RecordBatchReader>> Points(const arrow::ArrayVector& columns,
                                                           int64_t num_rows) const override {
    ARROW_ASSIGN_OR_RAISE(NodeValues known, inputs_.Load(columns, num_rows));
    ARROW_ASSIGN_OR_RAISE(auto walker, GridWalker::Make(plan_->grid, {num_rows, &known}));
    return std::make_shared<PointReader>(plan_, std::move(walker));
  }

 private:
  std::shared_ptr<const Plan> plan_;
  Inputs inputs_;
  std::shared_ptr<const Predicate> stats_test_;
};

/// The variable of that name, or else the global attribute.
Result<Fields> FindSelected(const std::string& name, Names& names) {
  Fields fields = names.FindColumn(name);
  if (!fields.empty() && fields[0].is_variable()) return fields;
  const Fields attributes = names.FindColumn(kGlobalAttributes);
  const std::string prefix = fmt::format("{}.", kGlobalAttributes);
  fields = names.FindChild(attributes, name.substr(name.starts_with(prefix) ? prefix.size() : 0));
  if (!fields.empty()) return fields;
  return InvalidArgument("there is no variable or global attribute {}{}", SqlName(name),
                         DidYouMean(name, names.Known(attributes)));
}

}  // namespace

Result<std::shared_ptr<const PointQuery>> PointQuery::Make(const std::vector<std::string>& select,
                                                           std::string_view where,
                                                           const arrow::Schema& schema) {
  if (select.empty()) return InvalidArgument("select at least one variable");
  Binder binder(where, schema);
  Scope& scope = binder.scope();
  GridBuilder builder(scope);
  Plan plan{.condition = BooleanConstant(true)};
  NodePtr stats_test;
  if (!where.empty()) {
    ARROW_ASSIGN_OR_RAISE(const Syntax syntax, ParseSyntax(where));
    ARROW_ASSIGN_OR_RAISE(plan.condition, binder.PointCondition(syntax, builder));
    ARROW_ASSIGN_OR_RAISE(stats_test, StatsTestOfPoints(syntax, binder));
  }
  const bool where_has_variables = builder.has_variables();
  Fields variables;
  arrow::FieldVector columns;
  for (const std::string& name : select) {
    if (std::ranges::count(select, name) > 1) {
      return InvalidArgument("{} is selected twice", SqlName(name));
    }
    ARROW_ASSIGN_OR_RAISE(const Fields siblings, FindSelected(name, scope.names()));
    for (const Field& field : siblings) {
      if (field.is_variable()) variables.push_back(field);
      ARROW_ASSIGN_OR_RAISE(NodePtr output, field.is_variable()
                                                ? builder.Stored(field)
                                                : builder.Repeat(scope.Column(field)));
      const std::string suffix = name.ends_with(field.suffix) ? "" : field.suffix;
      columns.push_back(arrow::field(name + suffix, output->type));
      plan.outputs.push_back(std::move(output));
    }
  }
  if (!where_has_variables && !variables.empty()) ARROW_RETURN_NOT_OK(builder.Require(variables));
  ARROW_ASSIGN_OR_RAISE(plan.grid, builder.Finish());
  plan.schema = arrow::schema(std::move(columns));
  return std::make_shared<const CompiledQuery>(std::move(plan), stats_test);
}

}  // namespace lance_nd::sql
