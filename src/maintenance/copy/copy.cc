#include "maintenance/copy/copy.h"

#include "base/exceptions.h"
#include "lance_nd/versions.h"
#include "read/table.h"
#include "table/commit/note.h"

namespace lance_nd {
namespace maintenance {
namespace {

// Each try keeps what those before it have sent.
constexpr int kMostCopyTries = 10;

Status CheckAreApart(const store::Store& source, const store::Store& destination) {
  const std::string from = source.location() + "/";
  const std::string to = destination.location() + "/";
  if (!to.starts_with(from) && !from.starts_with(to)) return Status::OK();
  return InvalidArgument("cannot copy {} to {}, since {}; give a folder outside the table",
                         source.uri(), destination.uri(),
                         from == to ? "that is the table itself" : "one lies inside the other");
}

Status TryToCopy(const Table& given, const table::Environment& to, const CopyOptions& options,
                 CopyResult& result) {
  // Before the source, so that a rival copy cannot have put a later version there.
  ARROW_ASSIGN_OR_RAISE(const auto destination, Destination::Open(to, options, result));
  std::optional<Table> alone;
  if (options.at || given.is_checked_out()) {
    ARROW_ASSIGN_OR_RAISE(alone, options.at ? Checkout(given, *options.at) : given);
  }
  // Only the newest version is pinned. An older one that a cleanup takes need not be copied.
  std::optional<Pin> pin;
  Table latest = given;
  if (!options.dry_run) {
    const PinOptions pinning{.stop = options.control.stop};
    ARROW_ASSIGN_OR_RAISE(pin,
                          alone ? Pin::Take(*alone, pinning) : Pin::TakeLatest(latest, pinning));
  }
  if (alone || !pin) ARROW_RETURN_NOT_OK(latest.Refresh());
  if (!alone) return CopyAllVersions(*read::SnapshotOf(latest), *destination);
  const table::SnapshotPointer& version = read::SnapshotOf(*alone);
  return version->Explain(CopyOneVersion(version, *read::SnapshotOf(latest), *destination));
}

}  // namespace

Status DamageNotCopied(const store::Store& source, std::string_view what, const Status& cause) {
  return Corrupt("did not copy {} of {}, because of damage: {}; 'verify' says how to mend it", what,
                 source.uri(), cause.message());
}

Result<CopyResult> CopyTable(const Table& table, const table::Environment& destination,
                             const CopyOptions& options) {
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(*destination.store));
  ARROW_RETURN_NOT_OK(CheckAreApart(read::SnapshotOf(table)->store(), *destination.store));
  ARROW_RETURN_NOT_OK(table::CompleteNote(options.note));
  const bool takes_latest = !options.at && !table.is_checked_out();
  CopyResult result;
  for (int attempt = 1;; ++attempt) {
    result.warnings.clear();
    const Status status = TryToCopy(table, destination, options, result);
    if (status.ok()) return result;
    const bool may_pass = KindOf(status) == ErrorKind::kCommitConflict ||
                          (takes_latest && KindOf(status) == ErrorKind::kVersionNotFound);
    if (!may_pass || attempt == kMostCopyTries) return status;
    destination.before_retry(attempt);
  }
}

}  // namespace maintenance

Result<CopyResult> Copy(const Table& table, std::string_view destination,
                        const CopyOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(destination, options.storage));
  return maintenance::CopyTable(table, {std::move(store)}, options);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
