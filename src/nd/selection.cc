#include "nd/selection.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include <arrow/array/array_primitive.h>

#include "base/tasks.h"
#include "nd/layout.h"
#include "table/deletions.h"

namespace lance_nd {
namespace nd {
namespace {

constexpr int64_t kBatchRows = 1 << 16;
constexpr int64_t kBatchBytes = 16 << 20;

// A few bytes can broadcast to a vast grid, so the size of a batch says little about its time. It
// is evaluated in steps that grow only while they are quick, and can be stopped between them.
Result<Ranges> MatchBatch(const std::vector<table::FieldReader>& fields,
                          const sql::Predicate& predicate, RangeSpan rows,
                          const arrow::StopToken& stop) {
  constexpr std::chrono::milliseconds kQuickStep{30};
  ARROW_ASSIGN_OR_RAISE(const auto columns, ReadColumns(fields, rows));
  const int64_t total = Count(rows);
  Ranges positions;
  for (int64_t first = 0, step = 8; first < total;) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    const auto start = std::chrono::steady_clock::now();
    const int64_t count = std::min(step, total - first);
    arrow::ArrayVector parts = columns;
    for (auto& part : parts) part = part->Slice(first, count);
    ARROW_ASSIGN_OR_RAISE(const auto mask, predicate.Evaluate(parts, count));
    for (int64_t i = 0; i < count; ++i) {
      if (mask->IsValid(i) && mask->Value(i)) Extend(positions, {first + i, first + i + 1});
    }
    first += count;
    if (std::chrono::steady_clock::now() - start < kQuickStep) step *= 8;
  }
  return Pick(rows, positions);
}

}  // namespace

int BatchesAtOnce(const store::Store& store) {
  constexpr int kRemoteBatches = 8;
  return std::max(CoreCount(), store.is_remote() ? kRemoteBatches : 1);
}

std::vector<RowBatch> CutIntoBatches(const table::RowWeights& weights, RangeSpan rows,
                                     int64_t max_rows, int64_t max_bytes) {
  std::vector<RowBatch> batches;
  for (auto& [batch, bytes] : weights.WeighedBatches(rows, max_rows, max_bytes)) {
    const double share =
        std::max(bytes / static_cast<double>(max_bytes),
                 static_cast<double>(Count(batch)) / static_cast<double>(max_rows));
    batches.push_back({std::move(batch), share});
  }
  return batches;
}

Result<std::vector<table::FieldReader>> OpenColumns(const table::Snapshot& snapshot,
                                                    table::FragmentReader& fragment,
                                                    const std::vector<sql::ColumnPath>& paths) {
  std::vector<table::FieldReader> fields;
  for (const sql::ColumnPath& names : paths) {
    table::FieldPath path;
    for (const std::string& name : names) {
      path.push_back(path.empty() ? snapshot.FindColumn(name) : FindChild(*path.back(), name));
      if (path.back() == nullptr) return InvalidArgument("there is no column '{}'", name);
    }
    ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), fragment.OpenField(std::move(path)));
  }
  return fields;
}

Result<arrow::ArrayVector> ReadColumns(const std::vector<table::FieldReader>& fields,
                                       RangeSpan rows) {
  table::Prefetch prefetch;
  for (const table::FieldReader& field : fields) prefetch.Add(field, rows);
  ARROW_RETURN_NOT_OK(prefetch.Fetch());
  arrow::ArrayVector columns(fields.size());
  ARROW_RETURN_NOT_OK(ParallelFor(fields.size(), [&](size_t index) {
    return fields[index].Read(rows, &prefetch).Value(&columns[index]);
  }));
  return columns;
}

Result<Ranges> MatchRows(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                         const sql::Predicate& predicate, RangeSpan candidates,
                         const arrow::StopToken& stop) {
  if (candidates.empty()) return Ranges();
  ARROW_ASSIGN_OR_RAISE(const auto fields, OpenColumns(snapshot, fragment, predicate.columns()));
  table::RowWeights weights(fragment.fragment().physical_rows);
  for (const table::FieldReader& field : fields) weights.AddDecoded(field);
  std::vector<Ranges> batches = weights.Batches(candidates, kBatchRows, kBatchBytes);
  const auto match = [&](size_t index) {
    return MatchBatch(fields, predicate, batches[index], stop).Value(&batches[index]);
  };
  ARROW_RETURN_NOT_OK(ParallelFor(batches.size(), match, BatchesAtOnce(snapshot.store())));
  Ranges matches;
  for (const Ranges& batch : batches) {
    for (const Range& range : batch) Extend(matches, range);
  }
  return matches;
}

Result<Selector> Selector::Make(table::SnapshotPointer snapshot, const RowSelection& selection) {
  Selector selector;
  selector.snapshot_ = std::move(snapshot);
  selector.stop_ = selection.stop;
  if (selection.filter.empty() && selection.prune.empty()) return selector;
  ARROW_ASSIGN_OR_RAISE(const auto schema, selector.snapshot_->ArrowSchema());
  if (!selection.prune.empty()) {
    ARROW_ASSIGN_OR_RAISE(selector.tests_.emplace_back(),
                          sql::ParsePrune(selection.prune, *schema));
  }
  if (!selection.filter.empty()) {
    ARROW_ASSIGN_OR_RAISE(auto filter, sql::Parse(selection.filter, *schema));
    if (auto shortcut = filter->StatsTest()) selector.tests_.push_back(std::move(shortcut));
    selector.tests_.push_back(std::move(filter));
  }
  return selector;
}

Result<Ranges> Selector::Select(table::FragmentReader& fragment) const {
  ARROW_ASSIGN_OR_RAISE(Ranges rows, table::ReadLiveRows(snapshot_->store(), fragment.fragment()));
  for (const auto& test : tests_) {
    ARROW_ASSIGN_OR_RAISE(rows, MatchRows(*snapshot_, fragment, *test, rows, stop_));
  }
  return rows;
}

}  // namespace nd

Result<int64_t> CountRows(const Table& table, const RowSelection& selection) {
  const table::Snapshot& snapshot = *table.snapshot();
  ARROW_ASSIGN_OR_RAISE(const auto selector, nd::Selector::Make(table.snapshot(), selection));
  if (selector.selects_all()) return table.num_rows();
  const auto& fragments = snapshot.manifest().fragments;
  std::atomic<int64_t> count = 0;
  const auto count_in = [&](size_t index) -> Status {
    table::FragmentReader fragment(snapshot.store(), fragments[index]);
    ARROW_ASSIGN_OR_RAISE(const Ranges rows, selector.Select(fragment));
    count += Count(rows);
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(snapshot.Explain(
      ParallelFor(fragments.size(), count_in, ThreadsFor(snapshot.store().is_remote()))));
  return count.load();
}

}  // namespace lance_nd
