#pragma once

#include <mutex>
#include <set>
#include <string>

#include "read/plan/scan_plan.h"

namespace lance_nd::read {

/// Refuses to put the values of a variable side by side if their units differ.
class UnitsCheck {
 public:
  UnitsCheck(const arrow::Schema& schema, std::string_view variable);

  /// Threads may call it at once, each for its own fragments.
  Status Add(const Selected& selected);
  /// After all rows of the plan have been added.
  Status Judge(const ScanPlan& plan);

 private:
  model::Names names_;
  const std::string variable_;
  std::vector<ColumnPath> paths_;
  std::mutex mutex_;
  std::set<std::string, std::less<>> spellings_;
};

}  // namespace lance_nd::read
