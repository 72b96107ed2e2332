#include "read/points/points.h"

#include <deque>
#include <numeric>

#include <arrow/compute/api_vector.h>
#include <arrow/table.h>

#include "base/exceptions.h"
#include "base/tasks.h"
#include "read/plan/batch_queue.h"
#include "read/plan/row_names.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd::read {
namespace {

using Points = std::shared_ptr<arrow::RecordBatchReader>;

class PointStream : public arrow::RecordBatchReader {
 public:
  PointStream(ScanPlan plan, sql::PointQuery query)
      : plan_(std::move(plan)),
        snapshot_(*plan_.snapshot()),
        query_(std::move(query)),
        candidates_(snapshot_.manifest().fragments.size()),
        queue_(plan_, [this](size_t fragment) { return Cut(fragment); }) {}

  /// The types of the columns, and whether the query is refused, depend on all selected rows.
  Status Open() {
    sql::Ledger ledger;
    sql::PointQuery::Types types;
    std::mutex mutex;
    const auto screen = [&](const StoredBatch& batch, sql::Notes* notes) {
      sql::PointQuery::Types own;
      Result<Ranges> rows = query_.Screen(batch, notes, plan_.stop(), own);
      const std::scoped_lock lock(mutex);
      types.Add(own);
      return rows;
    };
    ARROW_RETURN_NOT_OK(plan_.Settle([&](size_t fragment, Selected& selected) -> Status {
      ARROW_RETURN_NOT_OK(Narrow(fragment, selected, sql::Depth::kOutline, screen, ledger));
      candidates_[fragment] = selected.rows;
      return Status::OK();
    }));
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
    if (failure_.ok()) failure_ = RunCatching([&] { return Explain(Advance(*batch)); });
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

  Status Narrow(size_t fragment, Selected& selected, sql::Depth depth, const BatchTest& test,
                sql::Ledger& ledger) const {
    sql::Notes notes;
    ARROW_ASSIGN_OR_RAISE(selected.rows, TestInBatches(*selected.columns, query_.columns(depth),
                                                       selected.rows, &notes, test));
    ledger.Add(fragment, notes);
    return Status::OK();
  }

  /// The refusal that the notes of all selected rows amount to, if any.
  Status Judge(sql::Depth depth, const BatchTest& take_notes) const {
    sql::Ledger ledger;
    ARROW_RETURN_NOT_OK(plan_.ForEachSelected([&](size_t fragment, Selected& selected) {
      return Narrow(fragment, selected, depth, take_notes, ledger);
    }));
    return ledger.Judge(NamerOf(snapshot_));
  }

  Status JudgeExactly() const {
    const auto walk = [&](const StoredBatch& batch, sql::Notes* notes) -> Result<Ranges> {
      ARROW_RETURN_NOT_OK(query_.TakeNotes(batch, *notes, plan_.stop()));
      return Ranges();
    };
    return Judge(sql::Depth::kValues, walk);
  }

  Status Refuse(const sql::PointQuery::Misfit& misfit) const {
    const auto note = [&](const StoredBatch& batch, sql::Notes* notes) -> Result<Ranges> {
      ARROW_RETURN_NOT_OK(query_.Refuse(misfit, batch, *notes, plan_.stop()));
      return Ranges();
    };
    ARROW_RETURN_NOT_OK(Judge(sql::Depth::kOutline, note));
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
      ARROW_RETURN_NOT_OK(plan_.stop().Poll());
      if (started_.empty()) ARROW_RETURN_NOT_OK(StartBatches());
      if (started_.empty()) break;
      batch = std::move(started_.front().first);
      if (!batch) ARROW_RETURN_NOT_OK(started_.front().rest->ReadNext(&batch));
      if (!batch) started_.pop_front();
    }
    return Status::OK();
  }

  Result<std::vector<Planned>> Cut(size_t fragment) const {
    constexpr int64_t kBatchRows = 4096;
    constexpr int64_t kBatchBytes = 4 << 20;
    const Ranges& rows = candidates_[fragment];
    std::vector<Planned> batches;
    if (rows.empty()) return batches;
    const auto columns = plan_.Open(fragment);
    ARROW_ASSIGN_OR_RAISE(const auto weights, columns->Weigh(query_.columns(sql::Depth::kValues)));
    for (RowBatch& batch : CutIntoBatches(weights, rows, kBatchRows, kBatchBytes)) {
      ARROW_ASSIGN_OR_RAISE(auto pieces, WithHeadsAlone(*columns, {}, {std::move(batch.rows)}));
      const double share = pieces.size() > 1 ? 1 : batch.share;
      for (Ranges& piece : pieces) batches.push_back({{std::move(piece), share}, columns});
    }
    return batches;
  }

  Status StartBatches() {
    ARROW_ASSIGN_OR_RAISE(std::vector<Planned> planned, queue_.Next());
    started_.resize(planned.size());
    const auto start = [&](size_t index) -> Status {
      Started& started = started_[index];
      started.columns = planned[index].columns;
      auto rows = std::make_shared<StoredBatch>(*started.columns, std::move(planned[index].rows));
      ARROW_ASSIGN_OR_RAISE(started.rest, query_.Points(std::move(rows), schema_, plan_.stop()));
      return started.rest->ReadNext(&started.first);
    };
    return ParallelFor(started_.size(), start, static_cast<int>(started_.size()));
  }

  ScanPlan plan_;
  const table::Snapshot& snapshot_;
  const sql::PointQuery query_;
  std::vector<Ranges> candidates_;
  BatchQueue<Planned> queue_;
  std::shared_ptr<arrow::Schema> schema_;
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

Result<Points> ReadPoints(ScanPlan plan, const sql::PointQuery::Texts& texts) {
  // The first query of a process would wait some milliseconds for these.
  TaskGroup loading;
  loading.Spawn(sql::LoadArrowFunctions);
  ARROW_ASSIGN_OR_RAISE(const auto schema, plan.snapshot()->ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto query, sql::PointQuery::Make(texts, schema));
  auto points = std::make_shared<PointStream>(std::move(plan), query);
  ARROW_RETURN_NOT_OK(points->Open());
  if (texts.order_by.empty()) return points;
  return Sorted(*points, query, static_cast<int>(texts.select.size()));
}

}  // namespace lance_nd::read
