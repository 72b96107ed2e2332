#include <algorithm>

#include "base/tasks.h"
#include "lance_nd/maintenance.h"
#include "table/commit.h"
#include "table/features.h"
#include "table/holds.h"

namespace lance_nd {
namespace {

constexpr std::chrono::hours kPinLifetime{24};

// Lance's own cleanup knows nothing of pins, and a file may also have been lost.
Status CheckFilesExist(const table::Snapshot& source, const Control& control) {
  const std::vector<table::Fragment>& fragments = source.manifest().fragments;
  ProgressMeter meter(control, std::ssize(fragments));
  return source.Explain(ParallelFor(fragments.size(), [&](size_t index) {
    for (const std::string& name : fragments[index].FileNames()) {
      ARROW_RETURN_NOT_OK(source.store().Open(name));
    }
    return meter.Advance(1);
  }));
}

}  // namespace

Result<uint64_t> Restore(Table& table, const VersionRef& version, const RestoreOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const Table earlier, Checkout(table, version));
  const table::Snapshot& source = *earlier.snapshot();
  const table::Environment& environment = source.environment();
  ARROW_RETURN_NOT_OK(At(table.uri(), table::CheckWritable(source.manifest())));
  ARROW_ASSIGN_OR_RAISE(const auto pin, table::Pin::Take(source, kPinLifetime));
  ARROW_RETURN_NOT_OK(CheckFilesExist(source, options.control));

  const auto propose =
      [&](const table::SnapshotPointer& latest) -> Result<std::optional<table::Proposal>> {
    if (!latest || environment.now() + kPinLifetime / 2 > pin->expires()) {
      return Error(ErrorKind::kCommitConflict, "{}: lost the hold on version {}; try again",
                   table.uri(), source.version());
    }
    table::Proposal proposal{source.manifest(), table::Transaction::Restore(source.version())};
    proposal.manifest.operation = table::Operation::kRestore;
    // Ids are never used twice, even those of fragments that this takes back.
    proposal.manifest.max_fragment_id =
        std::max(source.manifest().max_fragment_id, latest->manifest().max_fragment_id);
    return proposal;
  };
  table::NewFiles files(environment.store);
  const table::CommitOptions commit{
      .base = table.snapshot(), .needs_same_lineage = false, .stop = options.control.stop};
  ARROW_ASSIGN_OR_RAISE(auto committed, table::Commit(environment, files, commit, propose));
  table = Table(std::move(committed));
  return table.version();
}

}  // namespace lance_nd
