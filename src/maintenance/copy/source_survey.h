#pragma once

#include <span>

#include "maintenance/copy/copy_record.h"
#include "maintenance/copy/wanted_files.h"

namespace lance_nd::maintenance {

/// What some versions of a table consist of. Those that a cleanup has removed meanwhile, and
/// manifests that were never committed, are left out.
struct SourceSurvey {
  struct Version {
    uint64_t mark = 0;
    /// Of the whole manifest.
    uint64_t checksum = 0;
  };

  std::map<uint64_t, Version> versions;
  std::map<uint64_t, Status> damaged_versions;
  WantedFiles files;

  /// `numbers` ascend. Files that are new to the survey get `are_trusted`.
  Status Add(store::Store& store, const table::History& history, std::span<const uint64_t> numbers,
             bool are_trusted, const arrow::StopToken& stop);
};

}  // namespace lance_nd::maintenance
