#include "lance_nd/query.h"

#include <deque>

#include <arrow/record_batch.h>

#include "base/tasks.h"
#include "nd/selection.h"
#include "sql/points.h"

namespace lance_nd {
namespace {

constexpr int64_t kQueryBatchRows = 4096;
constexpr int64_t kQueryBatchBytes = 4 << 20;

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
  struct Planned : nd::RowBatch {
    std::shared_ptr<const std::vector<table::FieldReader>> fields;
  };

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
      } else if (next_fragment_ < snapshot_->manifest().fragments.size() &&
                 std::ssize(planned_) < CoreCount()) {
        ARROW_RETURN_NOT_OK(PlanFragments());
      } else if (!planned_.empty()) {
        ARROW_RETURN_NOT_OK(StartBatches());
      } else {
        break;
      }
    }
    return Status::OK();
  }

  Result<std::vector<Planned>> PlanFragment(const table::Fragment& fragment) const {
    table::FragmentReader source(snapshot_->store(), fragment);
    ARROW_ASSIGN_OR_RAISE(Ranges rows, selector_.Select(source));
    if (const auto shortcut = query_->StatsTest()) {
      ARROW_ASSIGN_OR_RAISE(rows, nd::MatchRows(*snapshot_, source, *shortcut, rows, stop_));
    }
    std::vector<Planned> batches;
    if (rows.empty()) return batches;
    const auto fields = std::make_shared<std::vector<table::FieldReader>>();
    ARROW_ASSIGN_OR_RAISE(*fields, nd::OpenColumns(*snapshot_, source, query_->columns()));
    table::RowWeights weights(fragment.physical_rows);
    for (const table::FieldReader& field : *fields) weights.AddDecoded(field);
    for (nd::RowBatch& batch :
         nd::CutIntoBatches(weights, rows, kQueryBatchRows, kQueryBatchBytes)) {
      batches.push_back({std::move(batch), fields});
    }
    return batches;
  }

  Status PlanFragments() {
    const int threads = ThreadsFor(snapshot_->store().is_remote());
    const auto fragments = std::span(snapshot_->manifest().fragments).subspan(next_fragment_);
    std::vector<std::vector<Planned>> plans(std::min<size_t>(threads, fragments.size()));
    const auto plan_one = [&](size_t index) {
      return PlanFragment(fragments[index]).Value(&plans[index]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(plans.size(), plan_one, threads));
    next_fragment_ += plans.size();
    for (std::vector<Planned>& plan : plans) std::ranges::move(plan, std::back_inserter(planned_));
    return Status::OK();
  }

  Status StartBatches() {
    started_.resize(nd::CountToStart(snapshot_->store(), planned_));
    const auto start = [&](size_t index) -> Status {
      const Planned& batch = planned_[index];
      ARROW_ASSIGN_OR_RAISE(const auto columns, nd::ReadColumns(*batch.fields, batch.rows));
      ARROW_ASSIGN_OR_RAISE(started_[index].rest, query_->Points(columns, Count(batch.rows)));
      return started_[index].rest->ReadNext(&started_[index].first);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(started_.size(), start, static_cast<int>(started_.size())));
    planned_.erase(planned_.begin(), planned_.begin() + std::ssize(started_));
    return Status::OK();
  }

  const table::SnapshotPointer snapshot_;
  const nd::Selector selector_;
  const std::shared_ptr<const sql::PointQuery> query_;
  const arrow::StopToken stop_;
  size_t next_fragment_ = 0;
  std::deque<Planned> planned_;
  std::deque<Started> started_;
  Status failure_;
};

}  // namespace

Result<Points> Query(const Table& table, const QueryOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto schema, table.schema());
  ARROW_ASSIGN_OR_RAISE(auto query, sql::PointQuery::Make(options.select, options.where, *schema));
  const RowSelection selection{options.filter, options.prune, options.stop};
  ARROW_ASSIGN_OR_RAISE(auto selector, nd::Selector::Make(table.snapshot(), selection));
  return std::make_shared<PointReader>(table.snapshot(), std::move(selector), std::move(query),
                                       options.stop);
}

}  // namespace lance_nd
