#include "sql/point_walk.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "sql/grid/point_columns.h"
#include "sql/grid/stretches.h"

namespace lance_nd::sql {
namespace {

/// The walk over the rows of one group.
class GroupWalk {
 public:
  Status Start(Group group, Share share = {}) {
    group_ = std::move(group);
    outputs_ = group_.binding->outputs;
    ARROW_ASSIGN_OR_RAISE(group_.rows, group_.Where(group_.binding->gate, group_.rows));
    ARROW_ASSIGN_OR_RAISE(const Batch batch, group_.BatchOf(group_.rows));
    return rows().empty() ? Status::OK()
                          : GridWalker::Make(*group_.binding->grid, batch, share).Value(&walker_);
  }

  Status ShapeOutputs(const arrow::Schema& schema, size_t num_keys) {
    for (int i = 0; i < schema.num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(outputs_[i], InColumnType(outputs_[i], schema.field(i)->type()));
    }
    num_keys_ = num_keys;
    if (num_keys > 0)
      key_inputs_ = group_.binding->grid->InputsOf(std::span(outputs_).first(num_keys));
    return Status::OK();
  }

  const Ranges& rows() const { return group_.rows; }

  /// Some more matching points of the rows before `end`.
  Result<PointColumns> Next(int64_t end) {
    while (walker_) {
      ARROW_ASSIGN_OR_RAISE(Block block, walker_->Next(end));
      if (block.length == 0) break;
      ARROW_RETURN_NOT_OK(KeepMatching(block));
      if (block.length > 0) return Evaluate(block);
    }
    return PointColumns();
  }

 private:
  Status KeepMatching(Block& block) {
    ARROW_ASSIGN_OR_RAISE(const Datum holds,
                          group_.binding->condition->Evaluate(walker_->BatchOf(block)));
    ARROW_ASSIGN_OR_RAISE(const auto mask, ToArray(holds, block.length));
    Ranges matching = model::TruePositions(*mask);
    if (Count(matching) < block.length) block.KeepOnly(std::move(matching));
    return Status::OK();
  }

  Result<PointColumns> Evaluate(Block& block) const {
    PointColumns points{block.length, arrow::ArrayVector(outputs_.size())};
    const auto evaluate = [&](size_t first, size_t end) -> Status {
      const Batch batch = walker_->BatchOf(block);
      for (size_t i = first; i < end; ++i) {
        ARROW_ASSIGN_OR_RAISE(const Datum values, outputs_[i]->Evaluate(batch));
        ARROW_ASSIGN_OR_RAISE(points.columns[i], ToArray(values, batch.length));
      }
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(evaluate(num_keys_, outputs_.size()));
    if (num_keys_ > 0) points.key_ends = KeepFirstOfStretches(block, key_inputs_);
    ARROW_RETURN_NOT_OK(evaluate(0, num_keys_));
    return points;
  }

  Group group_;
  Nodes outputs_;
  size_t num_keys_ = 0;
  std::vector<size_t> key_inputs_;
  std::unique_ptr<GridWalker> walker_;
};

class PointsOfRows final : public PointSource {
 public:
  PointsOfRows(std::shared_ptr<const Program> program,
               std::shared_ptr<const model::StoredRows> rows)
      : program_(std::move(program)), rows_(std::move(rows)) {}

  Status Start(const arrow::Schema& schema, size_t num_keys, const arrow::StopToken& stop,
               Share share) {
    ARROW_ASSIGN_OR_RAISE(auto groups, program_->Split(*rows_, Depth::kValues, nullptr, stop));
    for (Group& group : groups) {
      GroupWalk& walk = walks_.emplace_back();
      ARROW_RETURN_NOT_OK(walk.Start(std::move(group), share));
      if (!walk.rows().empty()) ARROW_RETURN_NOT_OK(walk.ShapeOutputs(schema, num_keys));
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

  Result<PointColumns> Next() override {
    for (; !turns_.empty(); turns_.pop_front()) {
      ARROW_ASSIGN_OR_RAISE(PointColumns points, turns_.front().walk->Next(turns_.front().end));
      if (points.length > 0) return points;
    }
    return PointColumns();
  }

 private:
  struct Turn {
    int64_t end;
    GroupWalk* walk;
  };

  const std::shared_ptr<const Program> program_;
  const std::shared_ptr<const model::StoredRows> rows_;
  std::deque<GroupWalk> walks_;
  std::deque<Turn> turns_;
};

}  // namespace

Result<std::unique_ptr<PointSource>> WalkPoints(std::shared_ptr<const Program> program,
                                                std::shared_ptr<const model::StoredRows> rows,
                                                const arrow::Schema& schema, size_t num_keys,
                                                const arrow::StopToken& stop, Share share) {
  auto points = std::make_unique<PointsOfRows>(std::move(program), std::move(rows));
  ARROW_RETURN_NOT_OK(points->Start(schema, num_keys, stop, share));
  return points;
}

Status VisitPoints(Group group) {
  GroupWalk walk;
  ARROW_RETURN_NOT_OK(walk.Start(std::move(group)));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const PointColumns points, walk.Next(INT64_MAX));
    if (points.length == 0) return Status::OK();
  }
}

}  // namespace lance_nd::sql
