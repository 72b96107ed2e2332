#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// A data file keeps a replaced column until a compaction, even after a cleanup has removed the
/// last version that showed it. This makes such columns readable again.
class ReplacedValues {
 public:
  /// Takes each version, the oldest first. Returns made-up versions whose fragments are as they
  /// were when one of their files was new. Together they show what no version has shown so far.
  Result<std::vector<table::Manifest>> Uncover(const table::Snapshot& version);

 private:
  std::unordered_set<std::string> seen_files_;
};

}  // namespace lance_nd::maintenance
