#include "read/points/points.h"

#include <deque>
#include <numeric>

#include <arrow/compute/api_vector.h>
#include <arrow/table.h>

#include "base/tasks.h"
#include "read/plan/row_batches.h"
#include "read/plan/row_names.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd::read {
namespace {

using Points = std::shared_ptr<arrow::RecordBatchReader>;

class PointStream : public arrow::RecordBatchReader {
 public:
  PointStream(Selector selector, sql::PointQuery query)
      : selector_(std::move(selector)),
        snapshot_(*selector_.snapshot()),
        query_(std::move(query)),
        candidates_(selector_.snapshot()) {}

  /// The types of the columns, and whether the query is refused, depend on all selected rows.
  Status Open() {
    sql::Ledger ledger;
    sql::PointQuery::Types types;
    std::mutex mutex;
    const auto screen = [&](const StoredBatch& batch, sql::Notes* notes) {
      sql::PointQuery::Types own;
      Result<Ranges> rows = query_.Screen(batch, notes, selector_.stop(), own);
      const std::scoped_lock lock(mutex);
      types.Add(own);
      return rows;
    };
    ARROW_RETURN_NOT_OK(
        selector_.Explain(TestSelected(sql::Depth::kOutline, screen, ledger, &candidates_)));
    // Only the values tell whether the rows that gave cause do reach the term.
    if (!ledger.Judge(NamerOf(snapshot_)).ok()) ARROW_RETURN_NOT_OK(JudgeExactly());
    const auto schema = query_.SchemaFor(std::move(types));
    if (const auto* misfit = std::get_if<sql::PointQuery::Misfit>(&schema)) return Refuse(*misfit);
    schema_ = std::get<std::shared_ptr<arrow::Schema>>(schema);
    return Status::OK();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    // A query that has failed must not go on as if those points did not exist.
    if (failure_.ok()) failure_ = Explain(Advance(*batch));
    return failure_;
  }

 private:
  struct Planned : RowBatch {
    std::shared_ptr<FragmentColumns> columns;
  };

  // The points of one batch of rows: the first of them, computed ahead, and the way to the rest.
  struct Started {
    std::shared_ptr<FragmentColumns> columns;
    std::shared_ptr<arrow::RecordBatch> first;
    Points rest;
  };

  Status TestSelected(sql::Depth depth, const BatchTest& test, sql::Ledger& ledger,
                      SelectedRows* kept) const {
    return ForEachFragment(snapshot_, selector_.stop(), [&](size_t fragment) -> Status {
      ARROW_ASSIGN_OR_RAISE(Selected selected, selector_.Select(fragment));
      if (selected.rows.empty()) return Status::OK();
      sql::Notes notes;
      ARROW_ASSIGN_OR_RAISE(selected.rows, TestInBatches(*selected.columns, query_.columns(depth),
                                                         selected.rows, &notes, test));
      ledger.Add(fragment, notes);
      if (kept != nullptr) kept->Put(fragment, std::move(selected));
      return Status::OK();
    });
  }

  Status JudgeExactly() const {
    sql::Ledger ledger;
    const auto walk = [&](const StoredBatch& batch, sql::Notes* notes) -> Result<Ranges> {
      ARROW_RETURN_NOT_OK(query_.TakeNotes(batch, *notes, selector_.stop()));
      return Ranges();
    };
    ARROW_RETURN_NOT_OK(
        snapshot_.Explain(TestSelected(sql::Depth::kValues, walk, ledger, nullptr)));
    return ledger.Judge(NamerOf(snapshot_));
  }

  Status Refuse(const sql::PointQuery::Misfit& misfit) const {
    sql::Ledger ledger;
    const auto note = [&](const StoredBatch& batch, sql::Notes* notes) -> Result<Ranges> {
      ARROW_RETURN_NOT_OK(query_.Refuse(misfit, batch, *notes, selector_.stop()));
      return Ranges();
    };
    ARROW_RETURN_NOT_OK(
        snapshot_.Explain(TestSelected(sql::Depth::kOutline, note, ledger, nullptr)));
    ARROW_RETURN_NOT_OK(ledger.Judge(NamerOf(snapshot_)));
    return InvalidArgument("{}", misfit.note.text);
  }

  /// Counts and names the rows that were refused for their values.
  Status Explain(const Status& status) const {
    if (KindOf(status) != ErrorKind::kInvalidArgument) return snapshot_.Explain(status);
    const Status verdict = JudgeExactly();
    return verdict.ok() ? status : verdict;
  }

  Status Advance(std::shared_ptr<arrow::RecordBatch>& batch) {
    for (batch = nullptr; !batch;) {
      ARROW_RETURN_NOT_OK(selector_.stop().Poll());
      if (!started_.empty()) {
        batch = std::move(started_.front().first);
        if (!batch) ARROW_RETURN_NOT_OK(started_.front().rest->ReadNext(&batch));
        if (!batch) started_.pop_front();
      } else if (next_fragment_ < snapshot_.manifest().fragments.size() &&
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

  Result<std::vector<Planned>> PlanFragment(size_t fragment) {
    constexpr int64_t kBatchRows = 4096;
    constexpr int64_t kBatchBytes = 4 << 20;
    const auto [columns, rows] = candidates_.Take(fragment);
    std::vector<Planned> batches;
    if (rows.empty()) return batches;
    ARROW_ASSIGN_OR_RAISE(const auto weights, columns->Weigh(query_.columns(sql::Depth::kValues)));
    for (RowBatch& batch : CutIntoBatches(weights, rows, kBatchRows, kBatchBytes)) {
      batches.push_back({std::move(batch), columns});
    }
    return batches;
  }

  Status PlanFragments() {
    const int threads = ThreadsFor(snapshot_.store().is_remote());
    std::vector<std::vector<Planned>> plans(
        std::min<size_t>(threads, snapshot_.manifest().fragments.size() - next_fragment_));
    const auto plan_one = [&](size_t index) {
      return PlanFragment(next_fragment_ + index).Value(&plans[index]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(plans.size(), plan_one, threads));
    next_fragment_ += plans.size();
    for (std::vector<Planned>& plan : plans) std::ranges::move(plan, std::back_inserter(planned_));
    return Status::OK();
  }

  Status StartBatches() {
    started_.resize(CountToStart(snapshot_.store(), planned_));
    const auto start = [&](size_t index) -> Status {
      Started& started = started_[index];
      started.columns = planned_[index].columns;
      auto rows = std::make_shared<StoredBatch>(*started.columns, std::move(planned_[index].rows));
      ARROW_ASSIGN_OR_RAISE(started.rest,
                            query_.Points(std::move(rows), schema_, selector_.stop()));
      return started.rest->ReadNext(&started.first);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(started_.size(), start, static_cast<int>(started_.size())));
    planned_.erase(planned_.begin(), planned_.begin() + std::ssize(started_));
    return Status::OK();
  }

  const Selector selector_;
  const table::Snapshot& snapshot_;
  const sql::PointQuery query_;
  SelectedRows candidates_;
  std::shared_ptr<arrow::Schema> schema_;
  size_t next_fragment_ = 0;
  std::deque<Planned> planned_;
  std::deque<Started> started_;
  Status failure_;
};

/// Equal points keep their order, and missing keys come last. Only the first columns stay.
Result<Points> Sorted(arrow::RecordBatchReader& points, const sql::PointQuery& query, int columns) {
  ARROW_ASSIGN_OR_RAISE(auto all, points.ToTable());
  ARROW_ASSIGN_OR_RAISE(all, all->CombineChunks());
  const arrow::compute::SortOptions options(query.order());
  ARROW_ASSIGN_OR_RAISE(const auto order, sql::CallArrow("sort_indices", {all}, &options));
  std::vector<int> selected(columns);
  std::iota(selected.begin(), selected.end(), 0);
  ARROW_ASSIGN_OR_RAISE(all, all->SelectColumns(selected));
  ARROW_ASSIGN_OR_RAISE(const auto sorted, sql::CallArrow("take", {all, order}));
  auto reader = std::make_shared<arrow::TableBatchReader>(sorted.table());
  reader->set_chunksize(sql::PointQuery::kMaxBatchRows);
  return reader;
}

}  // namespace

Result<Points> ReadPoints(Selector selector, const sql::PointQuery::Texts& texts) {
  // The first query of a process would wait some milliseconds for these.
  TaskGroup loading;
  loading.Spawn(sql::LoadArrowFunctions);
  ARROW_ASSIGN_OR_RAISE(const auto schema, selector.snapshot()->ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto query, sql::PointQuery::Make(texts, schema));
  auto points = std::make_shared<PointStream>(std::move(selector), query);
  ARROW_RETURN_NOT_OK(points->Open());
  if (texts.order_by.empty()) return points;
  return Sorted(*points, query, static_cast<int>(texts.select.size()));
}

}  // namespace lance_nd::read
