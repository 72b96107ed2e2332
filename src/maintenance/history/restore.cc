#include <algorithm>

#include "base/exceptions.h"
#include "base/tasks.h"
#include "lance_nd/versions.h"
#include "maintenance/withheld.h"
#include "read/table.h"
#include "table/commit/commit.h"
#include "table/commit/note.h"
#include "table/features.h"
#include "table/versions/history.h"

namespace lance_nd {
namespace {

// Lance's own cleanup knows nothing of pins, and a file may also have been lost.
Status CheckFilesExist(const table::Snapshot& source, const Control& control) {
  const std::vector<table::Fragment>& fragments = source.manifest().fragments;
  ProgressMeter meter(control, std::ssize(fragments));
  return source.Explain(table::OverlapCalls(source.store(), fragments.size(), [&](size_t index) {
    for (const std::string& name : fragments[index].FileNames()) {
      ARROW_RETURN_NOT_OK(source.store().Open(name));
    }
    return meter.Advance(1);
  }));
}

}  // namespace

Result<RestoreResult> Restore(Table& table, const VersionRef& version,
                              const RestoreOptions& options) try {
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(read::SnapshotOf(table)->store()));
  ARROW_ASSIGN_OR_RAISE(const Table earlier, Checkout(table, version));
  const table::Snapshot& source = *read::SnapshotOf(earlier);
  const table::Environment& environment = source.environment();
  ARROW_RETURN_NOT_OK(At(table.uri(), table::CheckWritable(source.manifest())));
  if (options.dry_run) {
    ARROW_RETURN_NOT_OK(table::CompleteNote(options.note));
    ARROW_RETURN_NOT_OK(CheckFilesExist(source, options.control));
    ARROW_ASSIGN_OR_RAISE(const auto history,
                          table::History::List(source.store(), table::History::kLatestOnly));
    return RestoreResult{history.latest() + 1, earlier.version(), earlier.num_rows()};
  }
  ARROW_ASSIGN_OR_RAISE(const auto lease,
                        table::Lease::Take(environment, table::LeaseKind::kRestore,
                                           source.version(), PinOptions().ttl));
  ARROW_RETURN_NOT_OK(lease->WaitForCleanups(source.version(), options.control.stop));
  ARROW_RETURN_NOT_OK(source.CheckStillListed());
  ARROW_RETURN_NOT_OK(CheckFilesExist(source, options.control));

  table::NewFiles files(environment);
  const auto propose = [&](const table::SnapshotPointer& latest) -> table::Proposed {
    if (!latest) return Error(ErrorKind::kTableNotFound, "{} was removed meanwhile", table.uri());
    table::Proposal proposal{source.manifest(), table::Transaction::Restore(source.version())};
    proposal.restored_version = source.version();
    proposal.manifest.operation = table::Operation::kRestore;
    // Ids are never used twice, even those of fragments that this takes back.
    proposal.manifest.max_fragment_id =
        std::max(source.manifest().max_fragment_id, latest->manifest().max_fragment_id);
    ARROW_RETURN_NOT_OK(
        maintenance::withheld::CarryPurges(latest->manifest(), files, proposal.manifest));
    if (!lease->has_lapsed()) return proposal;
    return Error(ErrorKind::kCommitConflict,
                 "the restore of {} stalled for too long to go on safely; run it again",
                 table.uri());
  };
  const table::CommitOptions commit{.base = read::SnapshotOf(table),
                                    .needs_same_lineage = false,
                                    .passes_damage = true,
                                    .stop = options.control.stop,
                                    .note = options.note};
  auto committed = table::Commit(files, commit, propose);
  if (KindOf(committed.status()) == ErrorKind::kCommitUnknown) lease->Leave();
  ARROW_RETURN_NOT_OK(committed);
  table = read::HandleOn(committed.MoveValueUnsafe());
  return RestoreResult{table.version(), earlier.version(), earlier.num_rows()};
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
