#pragma once

#include <string>
#include <vector>

#include "archive/export/plan.h"

namespace lance_nd::archive {

/// A hidden file in the export folder that says, until the export is done, which row each name is
/// for. With it a second try can tell its own files from those that are in the way.
class ExportJournal {
 public:
  /// Takes the files of an earlier try out of `plan`. Fails if anything else is in the way.
  static Result<ExportJournal> Begin(const table::Snapshot& snapshot, const std::string& folder,
                                     const ExportOptions& options, ExportPlan& plan);

  int64_t files_done() const { return files_done_; }

  /// After a failure it stays, unless there is nothing to go on from.
  Status End(const Status& outcome);

 private:
  std::shared_ptr<store::Store> store_;
  std::string name_;
  int64_t files_done_ = 0;
};

}  // namespace lance_nd::archive
