#include "read/rows/fragment_rows.h"

#include <algorithm>

#include "table/occupied_rows.h"

namespace lance_nd::read {
namespace {

// Small rows take far more memory as datasets than as pages.
constexpr int64_t kDatasetBatchRows = 256;
constexpr int64_t kDatasetBatchBytes = 16 << 20;

}  // namespace

Result<FragmentRows> FragmentRows::Open(const table::Snapshot& snapshot,
                                        const table::Fragment& fragment, RangeSpan rows,
                                        const std::optional<std::vector<std::string>>& project) {
  ARROW_ASSIGN_OR_RAISE(const Projection projection, Project(snapshot, project));
  table::FragmentReader source(snapshot.store(), fragment);
  FragmentRows result;
  result.snapshot_ = &snapshot;
  result.fragment_ = &fragment;
  ARROW_ASSIGN_OR_RAISE(result.reader_, RowReader::Open(snapshot, source, projection, true));
  std::ranges::move(result.reader_.Weigh().Batches(rows, kDatasetBatchRows, kDatasetBatchBytes),
                    std::back_inserter(result.batches_));
  if (result.batches_.size() > 1 && table::MayBeSparse(fragment))
    ARROW_RETURN_NOT_OK(result.reader_.SkipAbsentFields());
  return result;
}

Result<FragmentRows::Row> FragmentRows::Next() {
  if (ready_.empty()) {
    ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> batch, reader_.Read(batches_.at(0)));
    for (const Range& range : batches_[0]) {
      for (int64_t row = range.begin; row < range.end; ++row)
        ready_.emplace_back(row, std::move(batch[ready_.size()]));
    }
    batches_.pop_front();
  }
  auto [position, dataset] = std::move(ready_.front());
  ready_.pop_front();
  Row row{std::move(dataset)};
  ARROW_ASSIGN_OR_RAISE(row.split, FindSplitVariables(*snapshot_, *fragment_, position));
  std::erase_if(row.split, [&](const SplitVariable& one) {
    return Find(row.dataset.variables, one.name()) == nullptr;
  });
  return row;
}

}  // namespace lance_nd::read
