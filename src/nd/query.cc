#include "lance_nd/query.h"

#include <deque>

#include <arrow/record_batch.h>

#include "base/tasks.h"
#include "nd/selection.h"
#include "sql/points.h"

namespace lance_nd {
namespace {

constexpr int64_t kBatchRows = 4096;
constexpr int64_t kBatchBytes = 4 << 20;

using Points = std::shared_ptr<arrow::RecordBatchReader>;

class PointReader : public arrow::RecordBatchReader {
 public:
  PointReader(table::SnapshotPointer snapshot, nd::Selector selector,
              std::shared_ptr<const sql::PointQuery> query, arrow::StopToken stop)
      : snapshot_(std::move(snapshot)),
        selector_(std::move(selector)),
        query_(std::move(query)),
        stop_(std::move(stop)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return query_->output_schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    // A query that has failed must not go on as if those points did not exist.
    if (failure_.ok()) failure_ = snapshot_->Explain(Advance(*batch));
    return failure_;
  }

 private:
  // The points of one batch of rows: the first of them, computed ahead, and the way to the rest.
  struct Started {
    std::shared_ptr<arrow::RecordBatch> first;
    Points rest;
  };

  Status Advance(std::shared_ptr<arrow::RecordBatch>& batch) {
    for (batch = nullptr; !batch;) {
      ARROW_RETURN_NOT_OK(stop_.Poll());
      if (!started_.empty()) {
        batch = std::move(started_.front().first);
        if (!batch) ARROW_RETURN_NOT_OK(started_.front().rest->ReadNext(&batch));
        if (!batch) started_.pop_front();
      } else if (next_batch_ < batches_.size()) {
        ARROW_RETURN_NOT_OK(StartBatches());
      } else if (next_fragment_ < snapshot_->manifest().fragments.size()) {
        ARROW_RETURN_NOT_OK(PlanFragment(snapshot_->manifest().fragments[next_fragment_++]));
      } else {
        break;
      }
    }
    return Status::OK();
  }

  Status PlanFragment(const table::Fragment& fragment) {
    table::FragmentReader source(snapshot_->store(), fragment);
    ARROW_ASSIGN_OR_RAISE(Ranges rows, selector_.Select(source));
    if (const auto shortcut = query_->StatsTest()) {
      ARROW_ASSIGN_OR_RAISE(rows, nd::MatchRows(*snapshot_, source, *shortcut, rows, stop_));
    }
    if (rows.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(fields_, nd::OpenColumns(*snapshot_, source, query_->columns()));
    table::RowWeights weights(fragment.physical_rows);
    for (const table::FieldReader& field : fields_) weights.AddDecoded(field);
    batches_ = weights.Batches(rows, kBatchRows, kBatchBytes);
    next_batch_ = 0;
    return Status::OK();
  }

  Status StartBatches() {
    started_.resize(std::min<size_t>(CoreCount(), batches_.size() - next_batch_));
    const size_t first = std::exchange(next_batch_, next_batch_ + started_.size());
    return ParallelFor(started_.size(), [&](size_t index) -> Status {
      const Ranges& rows = batches_[first + index];
      ARROW_ASSIGN_OR_RAISE(const auto columns, nd::ReadColumns(fields_, rows));
      ARROW_ASSIGN_OR_RAISE(started_[index].rest, query_->Points(columns, Count(rows)));
      return started_[index].rest->ReadNext(&started_[index].first);
    });
  }

  const table::SnapshotPointer snapshot_;
  const nd::Selector selector_;
  const std::shared_ptr<const sql::PointQuery> query_;
  const arrow::StopToken stop_;
  size_t next_fragment_ = 0;
  std::vector<table::FieldReader> fields_;
  std::vector<Ranges> batches_;
  size_t next_batch_ = 0;
  std::deque<Started> started_;
  Status failure_;
};

}  // namespace

Result<Points> Query(const Table& table, const QueryOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto schema, table.schema());
  ARROW_ASSIGN_OR_RAISE(auto query, sql::PointQuery::Make(options.select, options.where, *schema));
  ARROW_ASSIGN_OR_RAISE(auto selector, nd::Selector::Make(table.snapshot(), options));
  return std::make_shared<PointReader>(table.snapshot(), std::move(selector), std::move(query),
                                       options.stop);
}

}  // namespace lance_nd
