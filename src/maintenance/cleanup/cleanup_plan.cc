#include "maintenance/cleanup/cleanup_plan.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/tasks.h"
#include "table/commit/new_files.h"
#include "table/features.h"
#include "table/indices.h"
#include "table/versions/side_versions.h"
#include "table/versions/tags.h"

namespace lance_nd::maintenance {
namespace {

using table::History;
/// Each with its size, or 0 if that is not known.
using Names = std::unordered_map<std::string, int64_t>;
using table::kIndexFolder;
using table::LeaseListing;
using table::LeaseState;

struct Folder {
  std::string name;
  std::vector<std::string_view> endings;
};

// A folder's name stands for all files in it.
Result<std::vector<std::string>> NeededNames(const table::Manifest& manifest) {
  std::vector<std::string> names = table::FileNames(manifest);
  ARROW_ASSIGN_OR_RAISE(const auto indices, table::ReadIndices(manifest));
  names.reserve(names.size() + indices.size());
  for (const table::Index& index : indices) names.push_back(index.folder);
  return names;
}

// Adds what the versions name. Returns at once for a manifest that is damaged or gone, unless the
// version is to stay: then nobody can tell what it needs.
Status CollectNames(store::Store& store, const History& history, std::span<const uint64_t> versions,
                    bool are_kept, ProgressMeter& meter, Names& names) {
  // Neighbouring versions share most fragments, which one reader need then parse only once.
  const size_t stretch = store.is_remote() ? 1 + versions.size() / 32 : 256;
  std::mutex mutex;
  const auto collect = [&](size_t index) -> Status {
    Bytes previous;
    const auto rest = versions.subspan(index * stretch);
    for (const uint64_t version : rest.first(std::min(stretch, rest.size()))) {
      ARROW_RETURN_NOT_OK(meter.Advance(1));
      const auto manifest = history.ReadChanges(version, previous);
      // The files of an old version that cannot be read wait for their grace, as leftovers.
      if (store::IsNotFound(manifest.status())) continue;
      if (!are_kept && KindOf(manifest.status()) == ErrorKind::kCorrupt) continue;
      ARROW_RETURN_NOT_OK(manifest);
      ARROW_RETURN_NOT_OK(table::CheckWritable(*manifest));
      ARROW_ASSIGN_OR_RAISE(std::vector<std::string> found, NeededNames(*manifest));
      const std::scoped_lock lock(mutex);
      for (std::string& name : found) names.try_emplace(std::move(name));
      for (const table::Fragment& fragment : manifest->fragments) {
        for (const table::DataFile& file : fragment.files) names[file.name()] = file.size;
      }
    }
    return Status::OK();
  };
  return table::OverlapCalls(store, (versions.size() + stretch - 1) / stretch, collect);
}

// Only what is listed in Lance's own folders with Lance's own endings can ever be removed.
Result<std::vector<Folder>> FoldersToSweep(store::Store& store) {
  std::vector<Folder> folders = {{table::kVersionFolder, {".draft"}},
                                 {table::kDataFolder, {".lance", ".draft"}},
                                 {table::kTransactionFolder, {".txn", ".draft"}},
                                 {table::kDeletionFolder, {".arrow", ".bin", ".draft"}},
                                 {table::kTagFolder, {".draft"}},
                                 {table::kSideRecordFolder, {".bans", ".ids", ".draft"}},
                                 {table::kCheckpointFolder, {".draft"}}};
  ARROW_ASSIGN_OR_RAISE(const auto indices, store.List(kIndexFolder));
  constexpr size_t kUuidLength = 36;
  for (const std::string& index : indices) {
    if (index.size() != kUuidLength) continue;
    folders.push_back({fmt::format("{}/{}", kIndexFolder, index), {".lance", ".idx"}});
  }
  return folders;
}

Status ChooseFiles(store::Store& store, const Names& old, const Names& needed, CleanupPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Folder> folders, FoldersToSweep(store));
  std::vector<std::vector<store::ListedFile>> listings(folders.size());
  ARROW_RETURN_NOT_OK(table::OverlapCalls(store, folders.size(), [&](size_t index) {
    return store.ListFiles(folders[index].name).Value(&listings[index]);
  }));
  for (const store::ListedFile& file : listings[0]) {
    const auto found = plan.old_versions.find(History::VersionOf(file.name));
    if (found != plan.old_versions.end()) found->second = file.size;
  }
  size_t sound = 0;
  for (size_t index = 0; index < folders.size(); ++index) {
    const Folder& folder = folders[index];
    if (needed.contains(folder.name)) {
      ++sound;
      continue;
    }
    const bool is_old_folder = old.contains(folder.name);
    for (const store::ListedFile& file : listings[index]) {
      const auto has_ending = [&](std::string_view ending) { return file.name.ends_with(ending); };
      if (!is_old_folder && std::ranges::none_of(folder.endings, has_ending)) continue;
      std::string name = folder.name + "/" + file.name;
      if (const auto wanted = needed.find(name); wanted != needed.end()) {
        if (file.size > 0 && (wanted->second == 0 || wanted->second == file.size)) ++sound;
        continue;
      }
      const bool is_leftover = !is_old_folder && !old.contains(name);
      plan.files.emplace(std::move(name), CleanupPlan::File{file, is_leftover});
    }
  }
  plan.may_have_losses = sound < needed.size();
  return Status::OK();
}

// Whether the next version only added rows, and so has all of this one's data.
bool IsOutgrown(const History& history, uint64_t version) {
  const auto next = history.ReadSummary(version + 1);
  return next.ok() && next->change && next->change->rows_removed == 0 &&
         (next->operation == table::Operation::kAppend ||
          next->operation == table::Operation::kSync);
}

// Chooses the files without the large manifests of outgrown versions, and adds what the others name
// to `old`. Returns false if some file is then in no version. `unread` keeps the outgrown ones.
Result<bool> ChooseWithFewReads(store::Store& store, const Names& needed, ProgressMeter& meter,
                                std::vector<uint64_t>& unread, Names& old, CleanupPlan& plan) {
  // A smaller one is read as fast as the summary of the next.
  constexpr int64_t kLargeManifestBytes = 2048;
  ARROW_RETURN_NOT_OK(ChooseFiles(store, {}, needed, plan));
  const std::vector<uint64_t> versions = std::exchange(unread, {});
  std::vector<uint8_t> is_skipped(versions.size());
  ARROW_RETURN_NOT_OK(table::OverlapCalls(store, versions.size(), [&](size_t index) {
    is_skipped[index] = plan.old_versions.at(versions[index]) > kLargeManifestBytes &&
                                IsOutgrown(plan.history, versions[index])
                            ? 1
                            : 0;
    return Status::OK();
  }));
  std::vector<uint64_t> others;
  for (size_t index = 0; index < versions.size(); ++index)
    (is_skipped[index] != 0 ? unread : others).push_back(versions[index]);
  ARROW_RETURN_NOT_OK(CollectNames(store, plan.history, others, false, meter, old));
  for (auto& [name, file] : plan.files) file.is_leftover = !old.contains(name);
  // A transaction file is named after the version before its own.
  for (const uint64_t version : unread) {
    const std::string prefix = fmt::format("{}/{}-", table::kTransactionFolder, version - 1);
    const auto found = plan.files.lower_bound(prefix);
    if (found != plan.files.end() && found->first.starts_with(prefix))
      found->second.is_leftover = false;
  }
  return std::ranges::none_of(plan.files, [](const auto& file) { return file.second.is_leftover; });
}

std::chrono::nanoseconds LeastAge(const CleanupOptions& options) {
  if (options.older_than != CleanupOptions::kDefaultAge) return options.older_than;
  return std::chrono::days{options.keep ? 0 : 14};
}

}  // namespace

Result<std::vector<uint64_t>> OldEnough(const table::Environment& environment,
                                        const History& history, const CleanupOptions& options) {
  std::vector<uint64_t> versions = history.versions();
  const int64_t count = std::ssize(versions) - std::max<int64_t>(options.keep.value_or(1), 1);
  versions.resize(std::max<int64_t>(count, 0));
  if (LeastAge(options).count() == 0) return versions;
  // Until the next version came, readers were opening this one.
  std::vector<std::optional<TimePoint>> replaced(history.versions().size() - 1);
  ARROW_RETURN_NOT_OK(table::OverlapCalls(*environment.store, replaced.size(), [&](size_t index) {
    const auto successor = history.ReadSummary(history.versions()[index + 1]);
    if (successor.ok()) replaced[index] = successor->timestamp;
    const bool is_unknown =
        store::IsNotFound(successor.status()) || KindOf(successor.status()) == ErrorKind::kCorrupt;
    return is_unknown ? Status::OK() : successor.status();
  }));
  const TimePoint now = environment.now();
  TimePoint at_latest = now;
  std::vector<uint64_t> old;
  for (size_t index = replaced.size(); index-- > 0;) {
    at_latest = replaced[index].value_or(at_latest);
    if (index < versions.size() && now - at_latest >= LeastAge(options)) {
      old.push_back(versions[index]);
    }
  }
  std::ranges::reverse(old);
  return old;
}

Result<Holds> ReadHolds(store::Store& store, const LeaseListing& listing) {
  Holds holds;
  for (const table::LeaseFile& lease : listing.leases) {
    if (lease.state == LeaseState::kDead) continue;
    if (lease.kind == table::LeaseKind::kPin) holds[lease.version] = "a pin";
    if (lease.kind == table::LeaseKind::kRestore) holds[lease.version] = "a restore";
  }
  ARROW_ASSIGN_OR_RAISE(const auto tags, table::ReadTags(store));
  for (const auto& [name, version] : tags) holds[version] = fmt::format("the tag '{}'", name);
  ARROW_ASSIGN_OR_RAISE(const auto branches, table::ReadBranches(store));
  for (const auto& [name, version] : branches)
    holds[version] = fmt::format("the branch '{}'", name);
  return holds;
}

int64_t CleanupPlan::bytes() const {
  int64_t total = 0;
  for (const auto& [version, size] : old_versions) total += size;
  for (const auto& [name, file] : files) total += file.size;
  return total;
}

Status CleanupPlan::Spare(const table::Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(const auto names, NeededNames(manifest));
  for (const std::string& name : names) {
    files.erase(name);
    if (!name.starts_with(kIndexFolder)) continue;
    std::erase_if(files, [&](const auto& file) { return file.first.starts_with(name); });
  }
  return Status::OK();
}

void CleanupPlan::SpareRunningWriters(const LeaseListing& listing) {
  const std::string data_prefix = fmt::format("{}/", table::kDataFolder);
  std::unordered_set<std::string_view> running;
  for (const table::LeaseFile& lease : listing.leases) {
    if (lease.state != LeaseState::kDead) running.insert(lease.id);
    has_dead_leases |= lease.state == LeaseState::kDead;
  }
  std::erase_if(files, [&](const auto& entry) {
    const auto& [name, file] = entry;
    if (!file.is_leftover) return false;
    const bool is_data = name.starts_with(data_prefix);
    const std::string_view writer =
        is_data ? table::WriterOf(std::string_view(name).substr(data_prefix.size())) : "";
    const bool has_grace = grace == Grace::kForAll || writer.empty();
    const bool stays = running.contains(writer) ||
                       (has_grace && listing.now - file.modified <= table::kLongestStall);
    if (stays && (is_data || name.starts_with(kIndexFolder))) spared_data_files.push_back(name);
    return stays;
  });
}

Result<CleanupPlan> PlanRemoval(const table::Environment& environment, History history,
                                const std::vector<uint64_t>& versions, Grace grace,
                                const LeaseListing& listing, const Control& control,
                                ManifestReads reads) {
  store::Store& store = *environment.store;
  std::vector<uint64_t> kept;
  std::ranges::set_difference(history.versions(), versions, std::back_inserter(kept));
  ProgressMeter meter(control, std::ssize(history.versions()));
  Names old;
  Names needed;
  ARROW_RETURN_NOT_OK(CollectNames(store, history, kept, true, meter, needed));
  CleanupPlan plan{.history = std::move(history), .grace = grace};
  for (const uint64_t version : versions) plan.old_versions[version] = 0;
  std::vector<uint64_t> unread = versions;
  ARROW_ASSIGN_OR_RAISE(const bool is_chosen,
                        reads == ManifestReads::kFewest
                            ? ChooseWithFewReads(store, needed, meter, unread, old, plan)
                            : false);
  if (!is_chosen) {
    ARROW_RETURN_NOT_OK(CollectNames(store, plan.history, unread, false, meter, old));
    plan.files.clear();
    ARROW_RETURN_NOT_OK(ChooseFiles(store, old, needed, plan));
  }
  ARROW_RETURN_NOT_OK(table::ForEachSideVersion(
      store, plan.history, table::SchemaUse::kSkip,
      [&](const table::SideVersion& side) { return plan.Spare(side.manifest); }));
  plan.SpareRunningWriters(listing);
  return plan;
}

Result<CleanupPlan> PlanCleanup(const table::Environment& environment,
                                const CleanupOptions& options, ManifestReads reads) {
  if (LeastAge(options).count() < 0 || options.keep.value_or(1) < 0) {
    return InvalidArgument("the age and the number of versions to keep must not be negative");
  }
  ARROW_ASSIGN_OR_RAISE(History history, History::List(*environment.store));
  if (history.empty()) return history.NotFound(0);
  ARROW_ASSIGN_OR_RAISE(const auto candidates, OldEnough(environment, history, options));
  ARROW_ASSIGN_OR_RAISE(const LeaseListing listing, table::GuessLeases(environment));
  ARROW_ASSIGN_OR_RAISE(const Holds holds, ReadHolds(*environment.store, listing));
  std::vector<uint64_t> old;
  std::vector<uint64_t> held;
  for (const uint64_t version : candidates)
    (holds.contains(version) ? held : old).push_back(version);
  ARROW_ASSIGN_OR_RAISE(CleanupPlan plan,
                        PlanRemoval(environment, std::move(history), old, Grace::kForAll, listing,
                                    options.control, reads));
  plan.held_versions = std::move(held);
  return plan;
}

}  // namespace lance_nd::maintenance
