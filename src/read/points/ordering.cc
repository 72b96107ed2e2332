#include "read/points/ordering.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/compute/api_vector.h>
#include <arrow/table.h>

#include "base/tasks.h"
#include "sql/evaluation/arrow_functions.h"
#include "sql/points.h"

namespace lance_nd::read {
namespace {

using Lines = std::shared_ptr<arrow::Table>;

Result<Lines> FirstInOrder(const std::shared_ptr<arrow::Schema>& schema,
                           arrow::RecordBatchVector batches,
                           const arrow::compute::SortOptions& options, int columns, int64_t limit) {
  ARROW_ASSIGN_OR_RAISE(Lines all, arrow::Table::FromRecordBatches(schema, batches));
  batches.clear();
  ARROW_ASSIGN_OR_RAISE(all, all->CombineChunks());
  ARROW_ASSIGN_OR_RAISE(const auto order, sql::CallArrow("sort_indices", {all}, &options));
  std::vector<int> kept(columns);
  std::iota(kept.begin(), kept.end(), 0);
  ARROW_ASSIGN_OR_RAISE(all, all->SelectColumns(kept));
  ARROW_ASSIGN_OR_RAISE(const auto sorted,
                        sql::CallArrow("take", {all, order.make_array()->Slice(0, limit)}));
  return sorted.table();
}

/// Adds the first `limit` of each batch's lines to `kept`.
Status KeepFirstOfEach(arrow::RecordBatchVector batches, const arrow::compute::SortOptions& options,
                       int64_t limit, arrow::RecordBatchVector& kept) {
  ARROW_RETURN_NOT_OK(ParallelFor(batches.size(), [&](size_t index) -> Status {
    auto& batch = batches[index];
    if (batch->num_rows() / 2 <= limit) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Lines first, FirstInOrder(batch->schema(), {batch}, options,
                                                          batch->num_columns(), limit));
    return first->CombineChunksToBatch().Value(&batch);
  }));
  std::ranges::move(batches, std::back_inserter(kept));
  return Status::OK();
}

int64_t CountLines(const arrow::RecordBatchVector& batches) {
  int64_t count = 0;
  for (const auto& batch : batches) count += batch->num_rows();
  return count;
}

class LimitedLines final : public arrow::RecordBatchReader {
 public:
  LimitedLines(std::shared_ptr<arrow::RecordBatchReader> lines, int64_t limit)
      : lines_(std::move(lines)), left_(limit) {}

  std::shared_ptr<arrow::Schema> schema() const override { return lines_->schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    *batch = nullptr;
    if (left_ > 0) ARROW_RETURN_NOT_OK(lines_->ReadNext(batch));
    if (!*batch) return Status::OK();
    *batch = (*batch)->Slice(0, left_);
    left_ -= (*batch)->num_rows();
    return Status::OK();
  }

 private:
  const std::shared_ptr<arrow::RecordBatchReader> lines_;
  int64_t left_;
};

}  // namespace

Result<std::shared_ptr<arrow::RecordBatchReader>> SortedLines(
    arrow::RecordBatchReader& lines, const std::vector<arrow::compute::SortKey>& order, int columns,
    int64_t limit) {
  constexpr int64_t kBatch = sql::PointQuery::kMaxBatchRows;
  const arrow::compute::SortOptions options(order);
  const auto schema = lines.schema();
  for (const arrow::compute::SortKey& key : order) {
    ARROW_ASSIGN_OR_RAISE(const auto field, key.target.GetOne(*schema));
    if (sql::FamilyOf(field->type()) < sql::Family::kList) continue;
    return InvalidArgument("{} is a {}, which has no order", Printable(field->name()),
                           sql::TypeName(field->type()));
  }
  arrow::RecordBatchVector kept, waiting;
  int64_t num_kept = 0;
  for (bool has_more = limit > 0; has_more;) {
    ARROW_ASSIGN_OR_RAISE(auto batch, lines.Next());
    has_more = batch != nullptr;
    if (has_more) waiting.push_back(std::move(batch));
    if (has_more && std::ssize(waiting) < int64_t{4} * CoreCount()) continue;
    num_kept += CountLines(waiting);
    ARROW_RETURN_NOT_OK(KeepFirstOfEach(std::exchange(waiting, {}), options, limit, kept));
    if ((num_kept - kBatch) / 2 <= limit) continue;
    ARROW_ASSIGN_OR_RAISE(const Lines first, FirstInOrder(schema, std::move(kept), options,
                                                          schema->num_fields(), limit));
    ARROW_ASSIGN_OR_RAISE(kept, arrow::TableBatchReader(first).ToRecordBatches());
    num_kept = first->num_rows();
  }
  ARROW_ASSIGN_OR_RAISE(Lines sorted,
                        FirstInOrder(schema, std::move(kept), options, columns, limit));
  auto reader = std::make_shared<arrow::TableBatchReader>(std::move(sorted));
  reader->set_chunksize(kBatch);
  return reader;
}

std::shared_ptr<arrow::RecordBatchReader> FirstLines(
    std::shared_ptr<arrow::RecordBatchReader> lines, int64_t limit) {
  return std::make_shared<LimitedLines>(std::move(lines), limit);
}

}  // namespace lance_nd::read
