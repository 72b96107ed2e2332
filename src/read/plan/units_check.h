#pragma once

#include <mutex>
#include <set>
#include <string>

#include "read/plan/selection.h"

namespace lance_nd::read {

/// Refuses to put the values of a variable side by side if their units differ.
class UnitsCheck {
 public:
  /// `snapshot` must outlive this object.
  UnitsCheck(const table::Snapshot& snapshot, const arrow::Schema& schema,
             std::string_view variable);

  /// Threads may call it at once, each for its own fragments.
  Status Add(size_t fragment, const Selected& selected);
  Status Judge();

 private:
  const table::Snapshot& snapshot_;
  model::Names names_;
  const std::string variable_;
  std::vector<ColumnPath> paths_;
  std::vector<Ranges> rows_;
  std::mutex mutex_;
  std::set<std::string, std::less<>> spellings_;
};

}  // namespace lance_nd::read
