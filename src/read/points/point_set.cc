#include <set>

#include <arrow/array/array_primitive.h>
#include <arrow/compute/exec.h>
#include <arrow/record_batch.h>

#include "base/exceptions.h"
#include "base/user_text.h"
#include "lance_nd/subsets.h"
#include "read/points/points.h"
#include "read/points/pushdown.h"
#include "read/table.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd {
namespace {

using PointReader = std::shared_ptr<arrow::RecordBatchReader>;

/// Has Arrow apply a filter, and keeps some of the columns.
class FilteredPoints final : public arrow::RecordBatchReader {
 public:
  FilteredPoints(PointReader points, arrow::compute::Expression filter, std::vector<int> columns,
                 std::shared_ptr<arrow::Schema> schema)
      : points_(std::move(points)),
        filter_(std::move(filter)),
        columns_(std::move(columns)),
        schema_(std::move(schema)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override try {
    while (true) {
      ARROW_RETURN_NOT_OK(points_->ReadNext(batch));
      if (!*batch) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(*batch, Matching(**batch));
      if ((*batch)->num_rows() > 0) return Status::OK();
    }
  } catch (...) {
    return CaughtError();
  }

 private:
  Result<std::shared_ptr<arrow::RecordBatch>> Matching(const arrow::RecordBatch& all) const {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum holds, arrow::compute::ExecuteScalarExpression(
                                                        filter_, arrow::compute::ExecBatch(all)));
    ARROW_ASSIGN_OR_RAISE(const auto mask, sql::ToArray(holds, all.num_rows()));
    const int64_t count = static_cast<const arrow::BooleanArray&>(*mask).true_count();
    arrow::ArrayVector columns;
    for (const int column : columns_) {
      arrow::Datum values = all.column(column);
      if (count < all.num_rows()) {
        ARROW_ASSIGN_OR_RAISE(values, sql::CallArrow("array_filter", {values, mask}));
      }
      columns.push_back(values.make_array());
    }
    return arrow::RecordBatch::Make(schema_, count, std::move(columns));
  }

  const PointReader points_;
  const arrow::compute::Expression filter_;
  const std::vector<int> columns_;
  const std::shared_ptr<arrow::Schema> schema_;
};

std::string SqlOfPath(const sql::Syntax& path) {
  return (path.children.empty() ? "" : SqlOfPath(path.children[0]) + '.') +
         SqlIdentifier(path.text);
}

Result<sql::QueryRequest> ParseSelection(const Table& table, const QueryOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto stored, read::SnapshotOf(table)->ArrowSchema());
  model::Names names(*stored);
  return sql::QueryRequest::Parse({options.select, "", options.order_by, options.group_by}, names);
}

std::string ConditionFor(const arrow::compute::Expression& filter, const sql::QueryRequest& request,
                         const arrow::Schema& schema) {
  std::map<std::string, read::PushableColumn> columns;
  for (const sql::QueryItem& item : request.selected) {
    // An expression may end in a comment.
    columns[item.name] = {
        item.syntax.IsPath() ? SqlOfPath(item.syntax) : "(" + item.expression + "\n)",
        schema.GetFieldByName(item.name)->type()};
  }
  return read::WiderCondition(filter, columns);
}

Result<int> PlaceOfColumn(const arrow::Schema& schema, const std::string& name) {
  if (const int place = schema.GetFieldIndex(name); place >= 0) return place;
  const std::vector<std::string> names = schema.field_names();
  return InvalidArgument("the points have no column {}{}", SqlName(name),
                         DidYouMean(name, {names.begin(), names.end()}));
}

Result<arrow::compute::Expression> BoundFilter(const arrow::compute::Expression& filter,
                                               const arrow::Schema& schema) {
  ARROW_RETURN_NOT_OK(sql::LoadArrowFunctions());
  Result<arrow::compute::Expression> bound = filter.Bind(schema);
  if (!bound.ok()) return InvalidArgument("{}", Printable(bound.status().message()));
  if (bound->type()->id() == arrow::Type::BOOL && bound->IsScalarExpression()) return bound;
  return InvalidArgument("the filter must be true or false at each point");
}

}  // namespace

struct PointSet::Outline : read::PointOutline {};

const std::shared_ptr<arrow::Schema>& PointSet::schema() const { return outline_->schema; }

Result<PointSet> PointSet::Open(const Table& table, const QueryOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(const sql::QueryRequest request, ParseSelection(table, options));
  if (request.is_grouped() || !request.order_by.empty() || options.limit) {
    return InvalidArgument(
        "points have no aggregates, order or limit; leave those to the engine that reads them, or "
        "use a query");
  }
  PointSet points(table, options);
  ARROW_ASSIGN_OR_RAISE(auto plan, read::ScanPlan::Make(read::SnapshotOf(table), options));
  // DuckDB hands over no condition on nanoseconds.
  const sql::QueryTexts texts{
      .select = options.select, .where = options.where, .prefers_micros = true};
  ARROW_ASSIGN_OR_RAISE(auto outline, read::OutlinePoints(std::move(plan), texts));
  points.outline_ = std::make_shared<Outline>(Outline{std::move(outline)});
  return points;
} catch (...) {
  return CaughtError();
}

Result<PointReader> PointSet::Read(const std::vector<std::string>& columns,
                                   const arrow::compute::Expression& filter,
                                   const arrow::StopToken& stop) const try {
  const arrow::Schema& all = *schema();
  ARROW_ASSIGN_OR_RAISE(auto bound, BoundFilter(filter, all));
  std::vector<int> places;
  arrow::FieldVector fields;
  for (const std::string& name : columns) {
    ARROW_ASSIGN_OR_RAISE(places.emplace_back(), PlaceOfColumn(all, name));
    fields.push_back(all.field(places.back()));
  }
  std::set<int> used(places.begin(), places.end());
  for (const arrow::FieldRef& field : FieldsInExpression(filter)) {
    ARROW_ASSIGN_OR_RAISE(const arrow::FieldPath path, field.FindOne(all));
    used.insert(path[0]);
  }
  sql::PointQuery::Texts texts{.select = options_.select, .where = options_.where};
  for (int i = 0; i < all.num_fields(); ++i) {
    if (!used.contains(i)) texts.unwanted.push_back(all.field(i)->name());
  }

  const auto read_where = [&](const std::string& condition) {
    return read::ReadOutlinedPoints(read::SnapshotOf(table_), *outline_, texts, condition, stop);
  };
  ARROW_ASSIGN_OR_RAISE(const sql::QueryRequest request, ParseSelection(table_, options_));
  const std::string pushed = ConditionFor(filter, request, all);
  Result<PointReader> points = read_where(pushed);
  // Our rules refuse some comparisons that Arrow makes, such as one across different units.
  if (!pushed.empty() && KindOf(points.status()) == ErrorKind::kInvalidArgument)
    points = read_where("");
  ARROW_RETURN_NOT_OK(points);
  return std::make_shared<FilteredPoints>(*std::move(points), std::move(bound), std::move(places),
                                          arrow::schema(std::move(fields), all.metadata()));
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
