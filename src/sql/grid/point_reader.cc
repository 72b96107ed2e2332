#include "sql/grid/point_reader.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <arrow/array/array_primitive.h>

#include "sql/grid/point_columns.h"

namespace lance_nd::sql {
namespace {

/// The walk over the rows of one group.
class GroupWalk {
 public:
  Status Start(Group group, Evaluation& evaluation) {
    group_ = std::move(group);
    outputs_ = group_.binding->outputs;
    ARROW_ASSIGN_OR_RAISE(group_.rows, group_.Where(group_.binding->gate, evaluation, group_.rows));
    ARROW_ASSIGN_OR_RAISE(const Batch batch, group_.BatchOf(evaluation, group_.rows));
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
    evaluation_ = program_->Start(*rows_, nullptr, stop);
    ARROW_ASSIGN_OR_RAISE(std::vector<Group> groups, program_->Split(*evaluation_, Depth::kValues));
    for (Group& group : groups) {
      GroupWalk& walk = walks_.emplace_back();
      ARROW_RETURN_NOT_OK(walk.Start(std::move(group), *evaluation_));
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
  std::unique_ptr<Evaluation> evaluation_;
  std::deque<GroupWalk> walks_;
  std::deque<Turn> turns_;
};

}  // namespace

Result<std::shared_ptr<arrow::RecordBatchReader>> ReadPoints(
    std::shared_ptr<const Program> program, std::shared_ptr<const model::StoredRows> rows,
    std::shared_ptr<arrow::Schema> schema, const arrow::StopToken& stop) {
  auto reader =
      std::make_shared<PointsOfRows>(std::move(program), std::move(rows), std::move(schema));
  ARROW_RETURN_NOT_OK(reader->Start(stop));
  return reader;
}

Status WalkPoints(const Program& program, const model::StoredRows& rows, Notes& notes,
                  const arrow::StopToken& stop) {
  const auto evaluation = program.Start(rows, &notes, stop);
  ARROW_ASSIGN_OR_RAISE(std::vector<Group> groups, program.Split(*evaluation, Depth::kValues));
  for (Group& group : groups) {
    GroupWalk walk;
    ARROW_RETURN_NOT_OK(walk.Start(std::move(group), *evaluation));
    for (bool has_more = true; has_more;) {
      ARROW_ASSIGN_OR_RAISE(const auto columns, walk.Next(rows.size()));
      has_more = !columns.empty();
    }
  }
  return Status::OK();
}

}  // namespace lance_nd::sql
