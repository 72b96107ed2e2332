#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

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

  /// There must be a row left.
  Result<Dataset> Next();

 private:
  RowReader reader_;
  std::deque<Ranges> batches_;
  std::deque<Dataset> ready_;
};

}  // namespace lance_nd::read
