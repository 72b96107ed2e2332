#include "read/points/points.h"

#include <deque>
#include <mutex>

#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>

#include "base/exceptions.h"
#include "base/tasks.h"
#include "read/plan/batch_queue.h"
#include "read/plan/row_names.h"
#include "read/points/groups.h"
#include "read/points/ordering.h"
#include "read/points/point_steps.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd::read {
namespace {

using Points = std::shared_ptr<arrow::RecordBatchReader>;

class PointStream : public arrow::RecordBatchReader {
 public:
  PointStream(ScanPlan plan, sql::PointQuery query, int64_t wanted_points)
      : plan_(std::move(plan)),
        snapshot_(*plan_.snapshot()),
        query_(std::move(query)),
        wanted_points_(wanted_points),
        candidates_(snapshot_.manifest().fragments.size()),
        queue_(plan_, [this](size_t fragment) { return Cut(fragment); }) {}

  /// The types of the columns, and whether the query is refused, depend on all selected rows.
  Status Open() {
    sql::Ledger ledger;
    sql::PointQuery::Types types;
    std::mutex mutex;
    const auto screen = [&](const StoredBatch& batch, sql::Notes* notes) -> Result<Ranges> {
      sql::PointQuery::Types own;
      sql::Labels::Tally labels;
      ARROW_ASSIGN_OR_RAISE(Ranges rows, query_.Screen(batch, notes, plan_.stop(), own));
      ARROW_RETURN_NOT_OK(query_.labels().Read(batch, rows, labels));
      const std::scoped_lock lock(mutex);
      types.Add(own);
      labels_.Add(labels);
      return rows;
    };
    ARROW_RETURN_NOT_OK(plan_.Settle([&](size_t fragment, Selected& selected) -> Status {
      ARROW_RETURN_NOT_OK(
          Narrow(fragment, selected, query_.columns(sql::Depth::kOutline), screen, ledger));
      candidates_[fragment] = selected.rows;
      return Status::OK();
    }));
    // Only the values tell whether the rows that gave cause do reach the term.
    if (!ledger.Judge(NamerOf(snapshot_)).ok()) ARROW_RETURN_NOT_OK(JudgeExactly());
    const auto schema = query_.SchemaFor(std::move(types));
    if (const auto* misfit = std::get_if<sql::PointQuery::Misfit>(&schema)) return Refuse(*misfit);
    schema_ = std::get<std::shared_ptr<arrow::Schema>>(schema);
    return query_.grouping() == nullptr ? Labelled(*schema_).Value(&schema_) : Status::OK();
  }

  /// In the place of `Open`, for rows that a wider query has passed.
  Status Reopen(std::shared_ptr<arrow::Schema> schema, const std::optional<sql::Predicate>& test) {
    schema_ = std::move(schema);
    sql::Ledger ledger;
    const auto screen = [&](const StoredBatch& batch, sql::Notes* notes) {
      return test->reads_values() ? test->Screen(batch, notes, plan_.stop())
                                  : test->Match(batch, notes, plan_.stop());
    };
    ARROW_RETURN_NOT_OK(plan_.ForEachSelected([&](size_t fragment, Selected& selected) -> Status {
      if (test)
        ARROW_RETURN_NOT_OK(Narrow(fragment, selected, test->outline_columns(), screen, ledger));
      candidates_[fragment] = selected.rows;
      return Status::OK();
    }));
    return ledger.Judge(NamerOf(snapshot_));
  }

  PointOutline Outline() const {
    PointOutline outline{schema_};
    for (size_t fragment = 0; fragment < candidates_.size(); ++fragment) {
      if (!candidates_[fragment].empty()) outline.rows[fragment] = candidates_[fragment];
    }
    return outline;
  }

  /// The lines of a query with groups, in no order.
  Result<std::shared_ptr<arrow::Table>> ReadGroups() {
    ARROW_ASSIGN_OR_RAISE(Groups groups, Groups::Make(*query_.grouping(), schema_));
    // What is wrong with the expressions on groups is told before the values are read.
    ARROW_ASSIGN_OR_RAISE(auto lines, Groups(groups).Finish());
    ARROW_RETURN_NOT_OK(query_.grouping()->Finish(*lines->Slice(0, 0)));
    if (wanted_points_ > 0) ARROW_RETURN_NOT_OK(AddAllPoints(groups));
    ARROW_ASSIGN_OR_RAISE(lines, groups.Finish());
    ARROW_ASSIGN_OR_RAISE(lines, query_.grouping()->Finish(*lines));
    ARROW_ASSIGN_OR_RAISE(const auto schema, Labelled(*lines->schema()));
    return arrow::Table::Make(schema, lines->columns(), lines->num_rows());
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    // A query that has failed must not go on as if those points did not exist.
    if (failure_.ok()) failure_ = RunCatching([&] { return Explain(Advance(*batch)); });
    return failure_;
  }

 private:
  // The points of one batch of rows: the first of them, computed ahead, and the way to the rest.
  struct Started {
    std::shared_ptr<FragmentColumns> columns;
    std::deque<std::shared_ptr<arrow::RecordBatch>> first;
    /// Null if there are no more.
    std::unique_ptr<sql::PointSource> rest;
  };

  Result<std::shared_ptr<arrow::Schema>> Labelled(const arrow::Schema& schema) const {
    ARROW_ASSIGN_OR_RAISE(auto fields, query_.labels().Attach(schema.fields(), labels_));
    return arrow::schema(std::move(fields),
                         arrow::key_value_metadata({"lance_nd:table", "lance_nd:version"},
                                                   {EscapeInvalidUtf8(snapshot_.store().uri()),
                                                    std::to_string(snapshot_.version())}));
  }

  Status Narrow(size_t fragment, Selected& selected, std::span<const ColumnPath> columns,
                const BatchTest& test, sql::Ledger& ledger) const {
    sql::Notes notes;
    ARROW_ASSIGN_OR_RAISE(selected.rows,
                          TestInBatches(*selected.columns, columns, selected.rows, &notes, test));
    ledger.Add(fragment, notes);
    return Status::OK();
  }

  /// The refusal that the notes of all selected rows amount to, if any.
  Status Judge(sql::Depth depth, const BatchTest& take_notes) const {
    sql::Ledger ledger;
    ARROW_RETURN_NOT_OK(plan_.ForEachSelected([&](size_t fragment, Selected& selected) {
      return Narrow(fragment, selected, query_.columns(depth), take_notes, ledger);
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
      auto& [columns, first, rest] = started_.front();
      if (!first.empty()) {
        batch = std::move(first.front());
        first.pop_front();
      } else if (rest) {
        ARROW_ASSIGN_OR_RAISE(batch, NextBatch(*rest));
      }
      if (!batch) started_.pop_front();
    }
    return Status::OK();
  }

  Result<std::vector<PointBatch>> Cut(size_t fragment) const {
    if (candidates_[fragment].empty()) return std::vector<PointBatch>();
    return CutIntoPointBatches(plan_.Open(fragment), candidates_[fragment], query_);
  }

  /// Null if there are no more.
  Result<std::shared_ptr<arrow::RecordBatch>> NextBatch(sql::PointSource& source) const {
    ARROW_ASSIGN_OR_RAISE(sql::PointColumns points, source.Next());
    if (points.length == 0) return nullptr;
    return arrow::RecordBatch::Make(schema_, points.length, std::move(points.columns));
  }

  Result<std::unique_ptr<sql::PointSource>> PointsOf(const PointBatch& batch) const {
    return read::PointsOf(batch, query_, schema_, plan_.stop());
  }

  Status StartBatches() {
    ARROW_ASSIGN_OR_RAISE(std::vector<PointBatch> planned, queue_.Next());
    started_.resize(planned.size());
    const auto start = [&](size_t index) { return Start(planned[index], started_[index]); };
    return ParallelFor(started_.size(), start, static_cast<int>(started_.size()));
  }

  Status Start(const PointBatch& planned, Started& started) const {
    constexpr int64_t kBytesAhead = 8 << 20;
    started.columns = planned.columns;
    ARROW_ASSIGN_OR_RAISE(started.rest, PointsOf(planned));
    int64_t bytes = 0;
    // A reader that wants few points does not wait for many blocks that have few each.
    for (int64_t points = 0; bytes < kBytesAhead && points < wanted_points_;) {
      ARROW_ASSIGN_OR_RAISE(auto batch, NextBatch(*started.rest));
      if (!batch) {
        started.rest = nullptr;
        break;
      }
      points += batch->num_rows();
      ARROW_ASSIGN_OR_RAISE(const int64_t size, arrow::util::ReferencedBufferSize(*batch));
      // Columns of nulls have no buffers.
      bytes += std::max(size, batch->num_rows());
      started.first.push_back(std::move(batch));
    }
    return Status::OK();
  }

  Status AddAllPoints(Groups& groups) {
    // Each round ends with idle cores, so it is long.
    constexpr size_t kBatchesPerThread = 32;
    const int threads = BatchesAtOnce(snapshot_.store());
    const size_t most =
        std::min<size_t>(kBatchesPerThread * threads, std::max(kMostOpenFragments, threads));
    while (true) {
      std::vector<PointBatch> round;
      for (size_t known = SIZE_MAX; round.size() < most && round.size() != known;) {
        known = round.size();
        ARROW_ASSIGN_OR_RAISE(std::vector<PointBatch> more, snapshot_.Explain(queue_.Next()));
        std::ranges::move(more, std::back_inserter(round));
      }
      if (round.empty()) return Status::OK();
      const Status added = groups.AddInOrder(
          round.size(), [&](size_t index) { return PointsOf(round[index]); }, threads);
      if (!added.ok()) return groups.is_over_limit() ? added : Explain(added);
    }
  }

  ScanPlan plan_;
  const table::Snapshot& snapshot_;
  const sql::PointQuery query_;
  const int64_t wanted_points_;
  std::vector<Ranges> candidates_;
  sql::Labels::Tally labels_;
  BatchQueue<PointBatch> queue_;
  std::shared_ptr<arrow::Schema> schema_;
  std::deque<Started> started_;
  Status failure_;
};

}  // namespace

Result<Points> ReadPoints(ScanPlan plan, const sql::PointQuery::Texts& texts,
                          std::optional<int64_t> limit) {
  // The first query of a process would wait some milliseconds for these.
  TaskGroup loading;
  loading.Spawn(sql::LoadArrowFunctions);
  ARROW_ASSIGN_OR_RAISE(const auto stored, plan.snapshot()->ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto query, sql::PointQuery::Make(texts, stored));
  const int64_t most = limit.value_or(INT64_MAX);
  const bool is_sorted = !query.order().empty();
  auto stream = std::make_shared<PointStream>(std::move(plan), query,
                                              is_sorted && most > 0 ? INT64_MAX : most);
  ARROW_RETURN_NOT_OK(stream->Open());
  Points lines = stream;
  if (query.grouping() != nullptr) {
    ARROW_ASSIGN_OR_RAISE(auto groups, stream->ReadGroups());
    lines = std::make_shared<arrow::TableBatchReader>(std::move(groups));
  }
  if (is_sorted) return SortedLines(*lines, query.order(), query.num_selected(), most);
  return limit ? FirstLines(std::move(lines), most) : lines;
}

Result<PointOutline> OutlinePoints(ScanPlan plan, const sql::PointQuery::Texts& texts) {
  TaskGroup loading;
  loading.Spawn(sql::LoadArrowFunctions);
  ARROW_ASSIGN_OR_RAISE(const auto stored, plan.snapshot()->ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto query, sql::PointQuery::Make(texts, stored));
  PointStream stream(std::move(plan), query, 0);
  ARROW_RETURN_NOT_OK(stream.Open());
  return stream.Outline();
}

Result<Points> ReadOutlinedPoints(const table::SnapshotPointer& snapshot,
                                  const PointOutline& outline, sql::PointQuery::Texts texts,
                                  const std::string& condition, const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto stored, snapshot->ArrowSchema());
  std::optional<sql::Predicate> test;
  if (!condition.empty()) {
    ARROW_ASSIGN_OR_RAISE(test,
                          sql::Predicate::Parse(fmt::format("nd_any({})", condition), stored));
    texts.where = Trimmed(texts.where).empty()
                      ? condition
                      : fmt::format("({}\n) AND {}", texts.where, condition);
  }
  ARROW_ASSIGN_OR_RAISE(const auto query, sql::PointQuery::Make(texts, stored));
  auto stream = std::make_shared<PointStream>(ScanPlan::OfRows(snapshot, outline.rows, stop), query,
                                              INT64_MAX);
  ARROW_RETURN_NOT_OK(stream->Reopen(outline.schema, test));
  return stream;
}

}  // namespace lance_nd::read
