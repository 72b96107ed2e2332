#include "maintenance/cleanup.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "base/tasks.h"
#include "table/features.h"
#include "table/holds.h"
#include "table/new_files.h"

namespace lance_nd {
namespace maintenance {
namespace {

using table::History;
using Names = std::unordered_set<std::string>;

// A file that no version names belongs to a running writer until it is this old. Lance has the same
// rule, so the writers of either are safe from the cleanups of both.
constexpr std::chrono::days kGracePeriod{7};

struct Folder {
  const char* name;
  std::vector<std::string_view> endings;
};

Status ChooseVersions(const table::Environment& environment, const CleanupOptions& options,
                      CleanupPlan& plan) {
  const TimePoint now = environment.now();
  std::unordered_set<uint64_t> held;
  ARROW_ASSIGN_OR_RAISE(const auto tags, table::ReadTags(*environment.store));
  for (const auto& [name, version] : tags) held.insert(version);
  ARROW_ASSIGN_OR_RAISE(const auto pins, table::ListPins(*environment.store));
  for (const table::PinFile& pin : pins) {
    if (pin.expires > now) held.insert(pin.version);
  }
  const std::vector<uint64_t>& versions = plan.history.versions();
  for (int64_t i = 0; i < std::ssize(versions) - std::max<int64_t>(options.keep, 1); ++i) {
    if (options.older_than.count() > 0) {
      // Until the next version came, readers were opening this one.
      const auto successor = plan.history.ReadSummary(versions[i + 1]);
      if (store::IsNotFound(successor.status())) continue;
      ARROW_RETURN_NOT_OK(successor);
      if (now - successor->timestamp < options.older_than) continue;
    }
    (held.contains(versions[i]) ? plan.held_versions : plan.old_versions).push_back(versions[i]);
  }
  return Status::OK();
}

// Finds the files that the old versions name, and those that the others do.
Status CollectNames(const CleanupPlan& plan, const Control& control, Names& old, Names& needed) {
  const std::vector<uint64_t>& versions = plan.history.versions();
  ProgressMeter meter(control, std::ssize(versions));
  std::mutex mutex;
  return ParallelFor(versions.size(), [&](size_t index) -> Status {
    const bool is_old = std::ranges::binary_search(plan.old_versions, versions[index]);
    const auto manifest = plan.history.Read(versions[index], table::SchemaUse::kSkip);
    // A rival cleanup removed it, or it is damaged and about to go: its files wait for their grace.
    if (store::IsNotFound(manifest.status())) return meter.Advance(1);
    if (is_old && KindOf(manifest.status()) == ErrorKind::kCorrupt) return meter.Advance(1);
    ARROW_RETURN_NOT_OK(manifest);
    ARROW_RETURN_NOT_OK(table::CheckWritable(*manifest));
    std::vector<std::string> names = table::FileNames(*manifest);
    const std::scoped_lock lock(mutex);
    for (std::string& name : names) (is_old ? old : needed).insert(std::move(name));
    return meter.Advance(1);
  });
}

// Only what is listed in Lance's own folders with Lance's own endings can ever be removed.
Status ChooseFiles(const table::Environment& environment, const Names& old, const Names& needed,
                   CleanupPlan& plan) {
  const TimePoint now = environment.now();
  for (const Folder& folder : {Folder{"data", {".lance"}}, Folder{"_deletions", {".arrow", ".bin"}},
                               Folder{"_transactions", {".txn"}}, Folder{"_versions", {".draft"}},
                               Folder{table::kPinFolder, {".draft"}}}) {
    ARROW_ASSIGN_OR_RAISE(const auto entries, environment.store->List(folder.name));
    for (const std::string& entry : entries) {
      const auto has_ending = [&](std::string_view ending) { return entry.ends_with(ending); };
      const std::string name = fmt::format("{}/{}", folder.name, entry);
      if (std::ranges::none_of(folder.endings, has_ending) || needed.contains(name)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto info, environment.store->Stat(name));
      if (info && (old.contains(name) || now - info->modified > kGracePeriod)) {
        plan.files.emplace(name, info->size);
      }
    }
  }
  return Status::OK();
}

// A restore may have pinned or committed an old version's files since the plan was made. The
// manifests are gone by now, so no further one can. Returns false if it must look again.
Result<bool> SpareLateComers(const table::Environment& environment, CleanupPlan& plan) {
  store::Store& store = *environment.store;
  const auto spare = [&](const Result<table::Manifest>& manifest) -> Status {
    ARROW_RETURN_NOT_OK(manifest);
    for (const std::string& name : table::FileNames(*manifest)) plan.files.erase(name);
    return Status::OK();
  };
  // Pins first: a restore lets go of its pin only after it has committed.
  ARROW_ASSIGN_OR_RAISE(const auto pins, table::ListPins(store));
  for (const table::PinFile& pin : pins) {
    if (pin.expires <= environment.now()) {
      plan.files.emplace(pin.name, 0);
      continue;
    }
    const auto content = store::ReadFile(store, pin.name);
    if (store::IsNotFound(content.status())) continue;
    ARROW_RETURN_NOT_OK(content);
    ARROW_RETURN_NOT_OK(spare(table::ParseManifest(content->span(), table::SchemaUse::kSkip)));
  }
  ARROW_ASSIGN_OR_RAISE(const History now, History::List(store));
  for (const uint64_t version : now.versions()) {
    if (plan.history.Has(version)) continue;
    const auto manifest = now.Read(version, table::SchemaUse::kSkip);
    if (store::IsNotFound(manifest.status())) return false;
    ARROW_RETURN_NOT_OK(spare(manifest));
  }
  return true;
}

}  // namespace

int64_t CleanupPlan::bytes() const {
  int64_t total = manifest_bytes;
  for (const auto& [name, size] : files) total += size;
  return total;
}

Result<CleanupPlan> PlanCleanup(const table::Environment& environment,
                                const CleanupOptions& options) {
  store::Store& store = *environment.store;
  if (options.older_than.count() < 0 || options.keep < 0) {
    return InvalidArgument("the age and the number of versions to keep must not be negative");
  }
  ARROW_ASSIGN_OR_RAISE(const bool has_branches, table::HasBranches(store));
  if (has_branches) {
    return Error(ErrorKind::kInvalidTable,
                 "cannot clean up {}, which has Lance branches; use Lance itself for that",
                 store.uri());
  }
  ARROW_ASSIGN_OR_RAISE(History history, History::List(store));
  if (history.empty()) return history.NotFound(0);
  CleanupPlan plan{std::move(history)};
  ARROW_RETURN_NOT_OK(ChooseVersions(environment, options, plan));
  Names old;
  Names needed;
  ARROW_RETURN_NOT_OK(CollectNames(plan, options.control, old, needed));
  ARROW_RETURN_NOT_OK(ChooseFiles(environment, old, needed, plan));
  for (const uint64_t version : plan.old_versions) {
    ARROW_ASSIGN_OR_RAISE(const auto info, store.Stat(plan.history.ManifestName(version)));
    if (info) plan.manifest_bytes += info->size;
  }
  return plan;
}

}  // namespace maintenance

Result<CleanupResult> CleanupOldVersions(const Table& table, const CleanupOptions& options) {
  const table::Environment& environment = table.snapshot()->environment();
  ARROW_ASSIGN_OR_RAISE(auto plan, maintenance::PlanCleanup(environment, options));
  ARROW_RETURN_NOT_OK(options.control.stop.Poll());

  // Manifests first, so that an interruption leaves no version that is listed but does not open.
  std::vector<std::string> names;
  names.reserve(std::max(plan.old_versions.size(), plan.files.size()));
  for (const uint64_t version : plan.old_versions)
    names.push_back(plan.history.ManifestName(version));
  ARROW_RETURN_NOT_OK(environment.store->Remove(names));
  for (bool is_settled = false; !is_settled;) {
    ARROW_ASSIGN_OR_RAISE(is_settled, maintenance::SpareLateComers(environment, plan));
  }
  names.clear();
  for (const auto& [name, size] : plan.files) names.push_back(name);
  ARROW_RETURN_NOT_OK(environment.store->Remove(names));
  return CleanupResult{std::ssize(plan.old_versions), plan.bytes(), std::move(plan.held_versions)};
}

Result<CleanupResult> CleanupOldVersions(const Table& table, std::chrono::nanoseconds older_than) {
  return CleanupOldVersions(table, CleanupOptions{.older_than = older_than});
}

}  // namespace lance_nd
