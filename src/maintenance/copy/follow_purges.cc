#include "maintenance/copy/follow_purges.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include <fmt/ranges.h>

#include "maintenance/cleanup/cleanup.h"
#include "maintenance/delete/purge_mark.h"
#include "maintenance/row_sources.h"

namespace lance_nd::maintenance {
namespace {

using table::Fragment;
using table::Snapshot;

// A version is as bad as its worst fragment.
enum class PurgeVerdict { kClear, kUnjudged, kHolds };

// No table stores a purge's predicate, so rows are known by the fingerprints of their files.
class PurgedFileSearch {
 public:
  Status AddPurgesOf(store::Store& store, const table::Manifest& manifest) {
    ARROW_ASSIGN_OR_RAISE(const withheld::Bans bans, withheld::Salvage(store, manifest));
    for (const Ban& ban : bans) {
      if (!ban.Is(Ban::kPurged)) continue;
      fingerprints_.insert(ban.place);
      if (!ban.Is(Ban::kOnlyHere)) fingerprints_.insert(ContentOrTime(ban));
    }
    fingerprints_.erase(0);
    return Status::OK();
  }

  Result<PurgeVerdict> Judge(const Snapshot& version, const WantedFiles& cleared) {
    const auto is_cleared = [&](const table::DataFile& one) {
      return cleared.contains(one.name());
    };
    std::vector<const Fragment*> suspects;
    std::vector<std::pair<const Fragment*, PurgeVerdict*>> unread;
    for (const Fragment& fragment : version.manifest().fragments) {
      if (std::ranges::all_of(fragment.files, is_cleared)) continue;
      suspects.push_back(&fragment);
      const auto [entry, is_new] = verdicts_.try_emplace(fragment.DataKey());
      if (is_new) unread.emplace_back(&fragment, &entry->second);
    }
    ARROW_RETURN_NOT_OK(table::OverlapCalls(version.store(), unread.size(), [&](size_t index) {
      return JudgeFragment(version, *unread[index].first).Value(unread[index].second);
    }));
    PurgeVerdict worst = PurgeVerdict::kClear;
    for (const Fragment* suspect : suspects) worst = std::max(worst, verdicts_[suspect->DataKey()]);
    return worst;
  }

 private:
  static uint64_t ContentOrTime(const Ban& ban) {
    return ban.content != 0 ? ban.content : ban.state;
  }

  Result<PurgeVerdict> JudgeFragment(const Snapshot& version, const Fragment& fragment) const {
    table::FragmentReader reader(version.store(), fragment);
    const auto sources = SourceList::Read(version, reader, Complement({}, fragment.physical_rows),
                                          SourceList::Names::kWithout);
    if (store::IsDamage(sources.status())) return PurgeVerdict::kUnjudged;
    ARROW_RETURN_NOT_OK(sources);
    const bool holds = std::ranges::any_of(sources->bans, [&](const Ban& row) {
      return fingerprints_.contains(row.place) || fingerprints_.contains(ContentOrTime(row));
    });
    return holds ? PurgeVerdict::kHolds : PurgeVerdict::kUnjudged;
  }

  std::unordered_set<uint64_t> fingerprints_;
  /// By a fragment's data files.
  std::unordered_map<std::string, PurgeVerdict> verdicts_;
};

Status SortOutVersions(const Snapshot& source, const ClearedByPurges& cleared,
                       const table::History& history, Destination& destination) {
  CopyResult& result = destination.result();
  const Ranges removed = PurgedVersions(source.manifest());
  PurgedFileSearch search;
  ARROW_RETURN_NOT_OK(search.AddPurgesOf(source.store(), source.manifest()));
  const auto judge = [&](uint64_t version) -> Result<PurgeVerdict> {
    if (Contains(removed, static_cast<int64_t>(version))) return PurgeVerdict::kHolds;
    auto manifest = history.Read(version);
    if (store::IsNotFound(manifest.status())) return PurgeVerdict::kClear;
    if (store::IsDamage(manifest.status())) return PurgeVerdict::kUnjudged;
    ARROW_RETURN_NOT_OK(manifest);
    return search.Judge(Snapshot(destination.environment(), manifest.MoveValueUnsafe()),
                        cleared.files);
  };
  result.purged_versions = result.unjudged_versions = {};
  for (const uint64_t version : history.versions()) {
    ARROW_RETURN_NOT_OK(destination.options().control.stop.Poll());
    if (version == result.version || cleared.has_version(version)) continue;
    ARROW_ASSIGN_OR_RAISE(const PurgeVerdict verdict, judge(version));
    if (verdict == PurgeVerdict::kHolds) result.purged_versions.push_back(version);
    // What came after the purge may have rows that it never saw.
    if (verdict == PurgeVerdict::kUnjudged &&
        version < table::side_record::CheckpointOf(source.manifest())) {
      result.unjudged_versions.push_back(version);
    }
  }
  return Status::OK();
}

// The source had to give up these tags for its purge. Those made here stay, and hold their version.
Status RemoveCopiedTags(Destination& destination) {
  CopyResult& result = destination.result();
  for (const auto& [name, version] : destination.tags()) {
    if (!std::ranges::binary_search(result.purged_versions, version) ||
        !destination.record().tags.contains(MarkOfTag(name, version))) {
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const auto now, table::ReadTag(destination.store(), name));
    if (now != version) continue;
    if (!destination.options().dry_run)
      ARROW_RETURN_NOT_OK(table::RemoveTag(destination.store(), name));
    result.tags_removed.push_back(name);
  }
  return Status::OK();
}

}  // namespace

Status RemoveFromCopy(std::vector<uint64_t> versions, Destination& destination) {
  ARROW_ASSIGN_OR_RAISE(table::History history, table::History::List(destination.store()));
  const table::Environment& environment = destination.environment();
  const Control control{destination.options().control.stop};
  std::vector<std::string> obstacles;
  if (std::erase(versions, history.latest()) > 0)
    obstacles.push_back(fmt::format("version {} is its latest", history.latest()));
  ARROW_ASSIGN_OR_RAISE(const auto listing, table::GuessLeases(environment));
  ARROW_ASSIGN_OR_RAISE(CleanupPlan plan,
                        PlanRemoval(environment, std::move(history), versions,
                                    Grace::kNotForOurDataFiles, listing, control));
  plan.is_part_of_copy = true;
  ARROW_RETURN_NOT_OK(RunCleanup(environment, plan, control.stop));
  ARROW_RETURN_NOT_OK(destination.store().Flush(table::kDataFolder));
  ARROW_ASSIGN_OR_RAISE(Holds holds, ReadHolds(destination.store(), listing));
  for (const uint64_t version : plan.held_versions) {
    obstacles.push_back(fmt::format("{} holds version {}",
                                    holds.contains(version) ? holds[version] : "a pin", version));
  }
  if (obstacles.empty()) return Status::OK();
  return InvalidArgument(
      "{} is up to date, but still has purged rows, since {}; delete each such tag, or let the "
      "readers end, and copy again",
      destination.store().uri(), fmt::join(obstacles, " and "));
}

Status FollowPurges(const Snapshot& source, const ClearedByPurges& cleared,
                    Destination& destination) {
  const uint64_t purge = table::side_record::CheckpointOf(source.manifest());
  if (purge <= destination.record().followed_purge) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto history, table::History::List(destination.store()));
  ARROW_RETURN_NOT_OK(SortOutVersions(source, cleared, history, destination));
  ARROW_RETURN_NOT_OK(RemoveCopiedTags(destination));
  if (const auto& unjudged = destination.result().unjudged_versions; !unjudged.empty()) {
    destination.result().warnings.push_back(fmt::format(
        "cannot judge {} {} of {}, which the source's purge did not see: no purged file is there, "
        "but other rows might match; run the same purge on the copy to be sure",
        unjudged.size() == 1 ? "version" : "versions", fmt::join(unjudged, ", "),
        destination.store().uri()));
  }
  if (destination.options().dry_run) return Status::OK();
  ARROW_RETURN_NOT_OK(RemoveFromCopy(destination.result().purged_versions, destination));
  destination.record().followed_purge = purge;
  return destination.record().Write(destination.store());
}

Result<bool> HoldsPurgedFile(const Snapshot& version, store::Store& store,
                             const table::Manifest& purged) {
  PurgedFileSearch search;
  ARROW_RETURN_NOT_OK(search.AddPurgesOf(store, purged));
  ARROW_ASSIGN_OR_RAISE(const PurgeVerdict verdict, search.Judge(version, {}));
  return verdict == PurgeVerdict::kHolds;
}

}  // namespace lance_nd::maintenance
