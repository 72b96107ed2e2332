#include "read/rows/fragment_rows.h"

#include <algorithm>

#include "model/columns.h"
#include "read/plan/stats_link.h"
#include "read/table.h"

namespace lance_nd::read {
namespace {

// Small rows take far more memory as datasets than as pages.
constexpr int64_t kDatasetBatchRows = 256;
constexpr int64_t kDatasetBatchBytes = 16 << 20;

}  // namespace

Result<FragmentRows> FragmentRows::Open(const table::Snapshot& snapshot,
                                        const table::Fragment& fragment, RangeSpan rows,
                                        const std::optional<std::vector<std::string>>& project) {
  std::vector<const file::Field*> projection;
  if (project) {
    ARROW_ASSIGN_OR_RAISE(projection, ColumnsOfVariables(snapshot, *project));
  }
  std::vector<const file::Field*> columns;
  for (const size_t position : snapshot.ColumnsOf(fragment)) {
    const file::Field& column = snapshot.schema().fields[position];
    const bool is_wanted = !project || std::ranges::binary_search(projection, &column);
    if (column.name == model::kGlobalAttrs || (model::IsVariable(column) && is_wanted))
      columns.push_back(&column);
  }
  table::FragmentReader source(snapshot.store(), fragment);
  FragmentRows result;
  ARROW_ASSIGN_OR_RAISE(result.reader_, RowReader::Open(source, columns, true));
  result.reader_.FollowRenames(RenamesIn(snapshot, fragment));
  table::RowWeights weights(fragment.physical_rows);
  result.reader_.AddWeights(weights);
  std::ranges::move(weights.Batches(rows, kDatasetBatchRows, kDatasetBatchBytes),
                    std::back_inserter(result.batches_));
  return result;
}

Result<Dataset> FragmentRows::Next() {
  if (ready_.empty()) {
    ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> batch, reader_.Read(batches_.at(0)));
    batches_.pop_front();
    std::ranges::move(batch, std::back_inserter(ready_));
  }
  Dataset row = std::move(ready_.front());
  ready_.pop_front();
  return row;
}

}  // namespace lance_nd::read
