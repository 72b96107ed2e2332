#include "base/exceptions.h"
#include "lance_nd/versions.h"
#include "read/table.h"
#include "table/commit/lease.h"
#include "table/snapshot.h"

namespace lance_nd {

Result<Pin> Pin::Take(const Table& table, const PinOptions& options) try {
  if (options.ttl < std::chrono::seconds(1)) {
    return InvalidArgument("a pin's ttl must be at least a second");
  }
  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  auto lease = table::Lease::Take(snapshot.environment(), table::LeaseKind::kPin,
                                  snapshot.version(), options.ttl);
  if (lease.ok()) ARROW_RETURN_NOT_OK((*lease)->WaitForCleanups(snapshot.version(), options.stop));
  ARROW_RETURN_NOT_OK(snapshot.CheckStillListed());
  if (lease.ok()) return Pin(std::shared_ptr(lease.MoveValueUnsafe()));
  return Pin(At(fmt::format("version {} is not pinned", snapshot.version()), lease.status()));
} catch (...) {
  return CaughtError();
}

Result<Pin> Pin::TakeLatest(Table& table, const PinOptions& options) try {
  while (true) {
    ARROW_RETURN_NOT_OK(options.stop.Poll());
    ARROW_RETURN_NOT_OK(table.Refresh());
    Result<Pin> pin = Take(table, options);
    if (KindOf(pin.status()) != ErrorKind::kVersionNotFound) return pin;
  }
} catch (...) {
  return CaughtError();
}

Status Pin::status() const try {
  ARROW_RETURN_NOT_OK(lease_);
  if (!(*lease_)->has_lapsed()) return Status::OK();
  return Error(ErrorKind::kCommitConflict, "a pin could not be renewed in time; try again");
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
