#include "maintenance/cleanup/cleanup.h"

#include <algorithm>

#include "base/exceptions.h"
#include "maintenance/cleanup/lost_files.h"
#include "read/table.h"
#include "table/side_record.h"
#include "table/snapshot.h"
#include "table/versions/listing.h"

namespace lance_nd {
namespace maintenance {
namespace {

using table::History;
using table::Lease;

// Pins of old versions wait for a cleanup, and this long for one that died.
constexpr std::chrono::seconds kLeaseLifetime{20};

// Once our lease has lapsed, others no longer wait for us, and the plan may be out of date.
Status RemoveWhileLeased(store::Store& store, const Lease& lease,
                         const std::vector<std::string>& names) {
  constexpr size_t kAtOnce = 4000;
  for (size_t first = 0; first < names.size(); first += kAtOnce) {
    if (lease.has_lapsed()) {
      return Error(ErrorKind::kCommitConflict,
                   "the cleanup of {} stalled for too long to go on safely; run it again",
                   store.uri());
    }
    const auto batch = std::span(names).subspan(first, std::min(kAtOnce, names.size() - first));
    ARROW_RETURN_NOT_OK(store.Remove({batch.begin(), batch.end()}));
  }
  return Status::OK();
}

Status SpareLateHolds(store::Store& store, const table::LeaseListing& listing, CleanupPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(const Holds holds, ReadHolds(store, listing));
  for (const auto& [version, holder] : holds) {
    if (plan.old_versions.erase(version) == 0) continue;
    const auto manifest = plan.history.Read(version, table::SchemaUse::kSkip);
    if (store::IsNotFound(manifest.status())) continue;
    ARROW_RETURN_NOT_OK(manifest);
    ARROW_RETURN_NOT_OK(plan.Spare(*manifest));
    plan.held_versions.push_back(version);
  }
  std::ranges::sort(plan.held_versions);
  return Status::OK();
}

// A frozen cleanup may have removed a restore's source, whose files then look left over.
Status SpareRestores(store::Store& store, const table::LeaseListing& listing, CleanupPlan& plan) {
  for (const table::LeaseFile& lease : listing.leases) {
    if (lease.kind != table::LeaseKind::kRestore || lease.state == table::LeaseState::kDead) {
      continue;
    }
    const auto manifest = plan.history.Read(lease.version, table::SchemaUse::kSkip);
    if (store::IsNotFound(manifest.status())) {
      return Error(ErrorKind::kCommitConflict,
                   "a restore of version {0} of {1} is under way; let it finish, or if it is dead "
                   "remove {1}/{2}, and try again",
                   lease.version, store.uri(), lease.name);
    }
    ARROW_RETURN_NOT_OK(manifest);
    ARROW_RETURN_NOT_OK(plan.Spare(*manifest));
  }
  return Status::OK();
}

Status CheckNoCopyArrives(const store::Store& store, const table::LeaseListing& listing) {
  const auto is_running_copy = [](const table::LeaseFile& lease) {
    return lease.kind == table::LeaseKind::kCopy && lease.state == table::LeaseState::kLive;
  };
  if (std::ranges::none_of(listing.leases, is_running_copy)) return Status::OK();
  return Error(ErrorKind::kCommitConflict,
               "a copy into {} is under way, or was a moment ago; try again after it", store.uri());
}

Status AnnounceRemoval(store::Store& store, const CleanupPlan& plan) {
  if (plan.old_versions.empty()) return Status::OK();
  std::vector<uint64_t> versions;
  versions.reserve(plan.old_versions.size());
  for (const auto& [version, size] : plan.old_versions) versions.push_back(version);
  return table::ListWithout(store, plan.history, versions);
}

// Since the plan was made, writers have committed files that looked left over, and a restore may
// have taken back an old version's. Returns false if a rival cleanup got in the way.
Result<bool> SpareNewVersions(store::Store& store, CleanupPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(const History now, History::List(store, plan.history.latest()));
  Bytes previous;
  for (const uint64_t version : now.versions()) {
    if (version <= plan.history.latest()) continue;
    const auto manifest = now.ReadChanges(version, previous);
    if (store::IsNotFound(manifest.status())) return false;
    ARROW_RETURN_NOT_OK(manifest);
    ARROW_RETURN_NOT_OK(plan.Spare(*manifest));
  }
  return true;
}

}  // namespace

Status RunCleanup(const table::Environment& environment, CleanupPlan& plan,
                  const arrow::StopToken& stop) {
  store::Store& store = *environment.store;
  ARROW_RETURN_NOT_OK(stop.Poll());
  // The plan counts on commits and removals that a process may have died in the middle of.
  ARROW_RETURN_NOT_OK(store.Flush(table::kVersionFolder));
  if (plan.old_versions.empty() && plan.files.empty() && !plan.has_dead_leases) {
    return Status::OK();
  }
  // Whoever takes a lease after this one waits for us, and we see all that were taken before.
  const uint64_t newest = plan.old_versions.empty() ? 0 : plan.old_versions.rbegin()->first;
  ARROW_ASSIGN_OR_RAISE(const auto lease, Lease::Take(environment, table::LeaseKind::kCleanup,
                                                      newest, kLeaseLifetime));
  ARROW_ASSIGN_OR_RAISE(const table::LeaseListing listing, lease->ListOthers());
  if (!plan.is_part_of_copy) ARROW_RETURN_NOT_OK(CheckNoCopyArrives(store, listing));
  ARROW_RETURN_NOT_OK(SpareLateHolds(store, listing, plan));
  ARROW_RETURN_NOT_OK(SpareRestores(store, listing, plan));
  plan.SpareRunningWriters(listing);
  ARROW_RETURN_NOT_OK(AnnounceRemoval(store, plan));

  // Manifests first, so that an interruption leaves no version that is listed but does not open.
  std::vector<std::string> names;
  for (const table::LeaseFile& other : listing.leases) {
    if (other.state == table::LeaseState::kDead) names.push_back(other.name);
  }
  names.reserve(std::max(names.size() + plan.old_versions.size(), plan.files.size()));
  for (const auto& [version, size] : plan.old_versions) {
    names.push_back(plan.history.ManifestName(version));
  }
  ARROW_RETURN_NOT_OK(RemoveWhileLeased(store, *lease, names));
  for (bool is_settled = false; !is_settled;) {
    ARROW_ASSIGN_OR_RAISE(is_settled, SpareNewVersions(store, plan));
  }
  names.clear();
  for (const auto& [name, file] : plan.files) names.push_back(name);
  return RemoveWhileLeased(store, *lease, names);
}

}  // namespace maintenance

Result<CleanupResult> CleanupOldVersions(const Table& table, const CleanupOptions& options) try {
  const table::Environment& environment = read::SnapshotOf(table)->environment();
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(*environment.store));
  ARROW_ASSIGN_OR_RAISE(auto plan, maintenance::PlanCleanup(environment, options));
  // Only its content tells whether the record of what stays away is whole.
  const bool has_record_file =
      table::side_record::FileName(read::SnapshotOf(table)->manifest()).has_value();
  if (plan.may_have_losses || has_record_file) {
    ARROW_RETURN_NOT_OK(
        maintenance::CheckKeptVersions(environment, plan.history, [&](uint64_t version) {
          return plan.may_have_losses ? !plan.old_versions.contains(version)
                                      : version == plan.history.latest();
        }));
  }
  if (!options.dry_run) {
    ARROW_RETURN_NOT_OK(maintenance::RunCleanup(environment, plan, options.control.stop));
  }
  return CleanupResult{std::ssize(plan.old_versions), plan.bytes(), std::move(plan.held_versions)};
} catch (...) {
  return CaughtError();
}

Result<CleanupResult> CleanupOldVersions(const Table& table, std::chrono::nanoseconds older_than) {
  return CleanupOldVersions(table, CleanupOptions{.older_than = older_than});
}

}  // namespace lance_nd
