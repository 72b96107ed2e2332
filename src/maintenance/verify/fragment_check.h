#pragma once

#include <string>
#include <vector>

#include <arrow/util/cancel.h>

#include "task/task.h"

namespace lance_nd::maintenance {

struct Damage {
  std::string file;
  std::string message;
  /// The physical rows that cannot be trusted. There may be none, as with damaged padding.
  Ranges rows;
};

struct Findings {
  std::vector<Damage> damage;
  int64_t files = 0;
  int64_t bytes = 0;
  int64_t files_without_checksums = 0;
};

/// Checks all bytes of a fragment's data files, then decodes every row and checks its shapes and
/// stats. It reports each file once.
Result<Findings> CheckDataFiles(const table::Snapshot& snapshot, const table::Fragment& fragment,
                                const Executor& executor, const arrow::StopToken& stop);

extern const task::Kind kCheckTask;

}  // namespace lance_nd::maintenance
