#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "read/parts/split_variable.h"
#include "read/rows/row_reader.h"
#include "table/snapshot.h"

namespace lance_nd::read {

/// Given rows of one fragment, a batch at a time.
class FragmentRows {
 public:
  /// `project` is as in `ScanOptions`. The snapshot must outlive the result.
  static Result<FragmentRows> Open(const table::Snapshot& snapshot, const table::Fragment& fragment,
                                   RangeSpan rows,
                                   const std::optional<std::vector<std::string>>& project = {});

  struct Row {
    Dataset dataset;
    /// Those of its variables that are still without values, since they may not fit in memory.
    std::vector<SplitVariable> split;
  };

  /// There must be a row left.
  Result<Row> Next();

 private:
  const table::Snapshot* snapshot_ = nullptr;
  const table::Fragment* fragment_ = nullptr;
  RowReader reader_;
  std::deque<Ranges> batches_;
  std::deque<std::pair<int64_t, Dataset>> ready_;
};

}  // namespace lance_nd::read
