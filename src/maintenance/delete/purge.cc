#include <algorithm>

#include <fmt/ranges.h>

#include "base/exceptions.h"
#include "lance_nd/edit.h"
#include "maintenance/cleanup/cleanup.h"
#include "maintenance/cleanup/lost_files.h"
#include "maintenance/compact/replacement.h"
#include "maintenance/delete/purge_mark.h"
#include "maintenance/delete/row_search.h"
#include "model/columns.h"
#include "read/table.h"
#include "table/deletions.h"
#include "write/stats/stats_renewal.h"

namespace lance_nd {
namespace {

using maintenance::CleanupPlan;
using table::History;
using table::SnapshotPointer;
using Numbers = std::vector<uint64_t>;

// A rival may append matching rows, or compact them, while a purge runs.
constexpr int kMaxPasses = 5;

template <typename T>
void SortUnique(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

class Purger {
 public:
  Purger(Table& table, std::string_view predicate, const PurgeOptions& options)
      : table_(table),
        predicate_(predicate),
        options_(options),
        environment_(read::SnapshotOf(table)->environment()),
        store_(*environment_.store),
        search_(environment_, std::string(predicate), options.control) {}

  Result<PurgeResult> Run() {
    ARROW_ASSIGN_OR_RAISE(const auto latest, table::LatestToChange(environment_, CommitOptions()));
    Result<Findings> first = Find();
    if (KindOf(first.status()) == ErrorKind::kInvalidArgument)
      return FinishLastPurge(latest, first.status());
    ARROW_ASSIGN_OR_RAISE(Findings found, std::move(first));
    const auto is_latest = [&](uint64_t version) { return version == found.history.latest(); };
    if (!found.versions.empty())
      ARROW_RETURN_NOT_OK(maintenance::CheckKeptVersions(environment_, found.history, is_latest));
    ARROW_RETURN_NOT_OK(CheckNotHeld(found.versions));
    if (options_.dry_run || options_.confirm) {
      ARROW_ASSIGN_OR_RAISE(PurgeResult plan, Preview(*latest, found));
      if (options_.dry_run) return plan;
      if (!found.versions.empty() && !options_.confirm(plan)) {
        return Status::Cancelled("the purge was not confirmed, so nothing has changed");
      }
      ARROW_RETURN_NOT_OK(CheckNotHeld(found.versions));  // The answer may have taken a while.
    }
    table_ = read::HandleOn(latest);
    for (int pass = 0; pass < kMaxPasses; ++pass) {
      if (!found.versions.empty() || must_shut_out_) {
        ARROW_RETURN_NOT_OK(CommitWithoutRows(found.versions));
        ARROW_ASSIGN_OR_RAISE(found, Find());
      }
      // Even with no version to remove: an interrupted purge has left the files of some.
      ARROW_RETURN_NOT_OK(Remove(std::move(found)));
      ARROW_ASSIGN_OR_RAISE(found, Find());
      if (found.versions.empty() && search_.side_holders().empty()) return Confirmed();
      ARROW_RETURN_NOT_OK(
          At("the rows are gone from the latest version only", CheckNotHeld(found.versions)));
    }
    return Error(ErrorKind::kCommitConflict,
                 "other writers keep adding matching rows to {}; stop them and purge again",
                 store_.uri());
  }

 private:
  struct Findings {
    History history;
    /// Those that hold matching rows.
    Numbers versions;
  };

  table::CommitOptions CommitOptions() const {
    return {.base = read::SnapshotOf(table_),
            .needs_same_lineage = false,
            .stop = options_.control.stop,
            .note = options_.note};
  }

  Result<Findings> Find() {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(History history, History::List(store_));
      if (history.empty()) return history.NotFound(0);
      ARROW_ASSIGN_OR_RAISE(Numbers versions, search_.FindVersions(history));
      // If a cleanup took the latest away unread, its successors may have inherited the rows.
      ARROW_ASSIGN_OR_RAISE(const History now, History::List(store_, history.latest()));
      if (now.Has(history.latest())) return Findings{std::move(history), std::move(versions)};
    }
  }

  // The leases as they will be after our commit, which shuts out writers that are frozen or dead.
  Result<table::LeaseListing> CheckStructure() {
    ARROW_ASSIGN_OR_RAISE(table::LeaseListing listing, table::GuessLeases(environment_));
    if (!options_.dry_run && !listing.leases.empty()) {
      // A pin of no version, for the store's time.
      ARROW_ASSIGN_OR_RAISE(
          const auto lease,
          table::Lease::Take(environment_, table::LeaseKind::kPin, 0, PinOptions().ttl));
      ARROW_ASSIGN_OR_RAISE(listing, lease->ListOthers());
    }
    for (table::LeaseFile& lease : listing.leases) {
      if (!lease.is_for_commit() || lease.state != table::LeaseState::kInDoubt) continue;
      lease.state = table::LeaseState::kDead;
      must_shut_out_ = true;
    }
    return listing;
  }

  Status CheckNotHeld(const Numbers& versions) {
    ARROW_ASSIGN_OR_RAISE(const auto listing, CheckStructure());
    ARROW_ASSIGN_OR_RAISE(const auto holds, maintenance::ReadHolds(store_, listing));
    std::vector<std::string> held;
    for (const auto& [version, holder] : holds) {
      if (!std::ranges::binary_search(versions, version)) continue;
      held.push_back(fmt::format("{} holds version {}", holder, version));
    }
    for (const std::string& holder : search_.side_holders()) held.push_back(holder + " holds them");
    if (held.empty()) return Status::OK();
    return InvalidArgument(
        "cannot purge rows of {} while {}; delete each of those, or let the readers end, and purge "
        "again",
        store_.uri(), fmt::join(held, " and "));
  }

  // For each fragment to rewrite, the live rows that do not match in this very version.
  Result<std::vector<std::optional<Ranges>>> RowsToKeep(const table::Snapshot& snapshot,
                                                        int64_t& rows_deleted) {
    ARROW_ASSIGN_OR_RAISE(const auto matches, search_.Search(snapshot));
    std::vector<std::optional<Ranges>> kept;
    rows_deleted = 0;
    for (const table::Fragment& fragment : snapshot.manifest().fragments) {
      const Ranges& rows = matches[kept.size()];
      kept.emplace_back();
      if (!search_.IsTainted(fragment)) continue;
      ARROW_ASSIGN_OR_RAISE(const Ranges deleted, table::ReadDeletedRows(store_, fragment));
      const Ranges gone = Union(deleted, rows);
      kept.back() = Complement(gone, fragment.physical_rows);
      ARROW_ASSIGN_OR_RAISE(const Ranges leading, table::ReadLeadingRows(snapshot, fragment));
      rows_deleted += Count(Intersection(rows, leading));
    }
    return kept;
  }

  Result<CleanupPlan> PlanRemoval(History history, const Numbers& versions) {
    ARROW_ASSIGN_OR_RAISE(const auto listing, CheckStructure());
    return maintenance::PlanRemoval(environment_, std::move(history), versions,
                                    maintenance::Grace::kNotForOurDataFiles, listing,
                                    options_.control);
  }

  void Record(const CleanupPlan& plan, PurgeResult& result) const {
    result.removed_versions.reserve(result.removed_versions.size() + plan.old_versions.size());
    for (const auto& [version, size] : plan.old_versions)
      result.removed_versions.push_back(version);
    result.old_versions = std::ssize(result.removed_versions);
    result.bytes_removed += plan.bytes();
    result.unchecked_files = plan.spared_data_files;
    result.source_files = search_.sources().names;
    SortUnique(result.source_files);
  }

  Status ListKeptTexts(PurgeResult& result) const {
    ARROW_ASSIGN_OR_RAISE(const auto versions, Versions(table_));
    ARROW_ASSIGN_OR_RAISE(const auto tags, TagDetails(table_));
    ARROW_ASSIGN_OR_RAISE(const auto rules, Rules(table_));
    for (const RuleInfo& rule : rules) {
      result.rules.push_back(fmt::format("{}: {}", rule.id, rule.rule));
      if (!rule.message.empty()) result.rules.back() += fmt::format(" ({})", rule.message);
    }
    const std::unordered_set gone(result.removed_versions.begin(), result.removed_versions.end());
    for (const VersionInfo& info : versions) {
      if (!info.message.empty() && !gone.contains(info.version))
        result.messages.push_back({info.version, "", info.message});
    }
    // Only a plan names a version that is yet to come.
    if (result.version > versions.back().version && !options_.note.message.empty())
      result.messages.push_back({result.version, "", options_.note.message});
    for (const auto& [name, tag] : tags) {
      if (!tag.message.empty()) result.messages.push_back({tag.version, name, tag.message});
    }
    return Status::OK();
  }

  Result<PurgeResult> Preview(const table::Snapshot& latest, const Findings& found) {
    PurgeResult result{.version =
                           latest.version() + (found.versions.empty() && !must_shut_out_ ? 0 : 1)};
    ARROW_ASSIGN_OR_RAISE(const auto kept, RowsToKeep(latest, result.rows_deleted));
    ARROW_ASSIGN_OR_RAISE(CleanupPlan plan, PlanRemoval(found.history, found.versions));
    // What the purge's own version takes over. Those behind a rewritten one get new deletion files.
    table::Manifest next{.table_metadata = latest.manifest().table_metadata};
    bool is_renumbered = false;
    for (size_t index = 0; index < kept.size(); ++index) {
      is_renumbered |= kept[index].has_value();
      if (kept[index]) continue;
      next.fragments.push_back(latest.manifest().fragments[index]);
      if (is_renumbered) next.fragments.back().deletions.reset();
    }
    next.index_section = latest.manifest().index_section;
    ARROW_ASSIGN_OR_RAISE(result.indices_dropped, search_.indices().Drop(next));
    ARROW_RETURN_NOT_OK(plan.Spare(next));
    Record(plan, result);
    ARROW_RETURN_NOT_OK(ListKeptTexts(result));
    return result;
  }

  // What a live row still has, its place or its content, is not banned.
  Status RecordBans(table::NewFiles& files, table::Manifest& next) const {
    using maintenance::Ban;
    maintenance::withheld::Bans bans = search_.sources().bans;
    if (bans.empty()) return Status::OK();
    const table::Snapshot left(environment_, next);
    std::vector<maintenance::SourceList> live(next.fragments.size());
    ARROW_RETURN_NOT_OK(table::OverlapCalls(store_, live.size(), [&](size_t index) -> Status {
      table::FragmentReader reader(store_, next.fragments[index]);
      ARROW_ASSIGN_OR_RAISE(const Ranges rows, table::ReadLiveRows(store_, reader.fragment()));
      return maintenance::SourceList::Read(left, reader, rows,
                                           maintenance::SourceList::Names::kWithout)
          .Value(&live[index]);
    }));
    std::unordered_set<uint64_t> in_use;
    for (const maintenance::SourceList& list : live) {
      for (const Ban& row : list.bans) in_use.insert({row.place, row.content});
    }
    for (Ban& ban : bans) {
      ban.flags = Ban::kPurged;
      if (in_use.contains(ban.place)) ban.place = 0;
      if (ban.content != 0 && in_use.contains(ban.content)) ban.flags |= Ban::kOnlyHere;
    }
    std::erase_if(bans, [](const Ban& ban) { return ban.place == 0 && ban.Is(Ban::kOnlyHere); });
    return maintenance::withheld::Add(std::move(bans), files, next);
  }

  Status MarkIfNamesAreGone(const Numbers& versions, table::Manifest& next) const {
    maintenance::UnmarkPurge(next);
    const table::Snapshot left(environment_, table::Manifest{.schema = next.schema});
    ARROW_ASSIGN_OR_RAISE(const auto schema, left.ArrowSchema());
    if (!sql::Predicate::Parse(predicate_, schema).ok())
      maintenance::MarkPurge(predicate_, versions, next);
    return Status::OK();
  }

  // The predicate is refused. If it is that of the last purge, its files may still be there.
  Result<PurgeResult> FinishLastPurge(const SnapshotPointer& latest, const Status& refusal) {
    ARROW_ASSIGN_OR_RAISE(History history, History::List(store_));
    if (!maintenance::HasBeenPurged(predicate_, latest->manifest(), history)) return refusal;
    if (!options_.dry_run) {
      table_ = read::HandleOn(latest);
      ARROW_RETURN_NOT_OK(Remove({std::move(history)}));
    }
    // Rows that came later might match by its other names.
    if (latest->manifest().operation != table::Operation::kPurge) return refusal;
    if (!options_.dry_run) return Confirmed();
    PurgeResult plan{.version = latest->version()};
    ARROW_RETURN_NOT_OK(ListKeptTexts(plan));
    return plan;
  }

  // It makes a version even if only old ones have the rows, to record them as withheld.
  Status CommitWithoutRows(const Numbers& versions) {
    table::NewFiles files(environment_);
    maintenance::Replacement replacement(files, [&](maintenance::Draft& draft) -> Status {
      int64_t ignored = 0;
      ARROW_ASSIGN_OR_RAISE(const auto kept, RowsToKeep(draft.snapshot(), ignored));
      ARROW_RETURN_NOT_OK(draft.DropUnusedNames(options_.control.stop, kept));
      return draft.Apply(maintenance::PlanKeeping(kept), files, CompactOptions().memory_limit,
                         options_.control);
    });
    std::vector<std::string> indices_dropped;
    const auto propose = [&](const SnapshotPointer& latest) -> table::Proposed {
      if (!latest) return Error(ErrorKind::kTableNotFound, "{} was removed", store_.uri());
      // Indices and the stats of dropped variables have the rows' values too.
      table::Manifest bare = latest->manifest();
      bare.schema = write::WithStatsInPlace(bare.schema);
      ARROW_ASSIGN_OR_RAISE(indices_dropped, search_.indices().Drop(bare));
      const bool is_altered = bare.schema != latest->manifest().schema || !indices_dropped.empty();
      const auto base = std::make_shared<const table::Snapshot>(environment_, std::move(bare));
      ARROW_ASSIGN_OR_RAISE(auto proposal, replacement.Propose(base));
      if (!proposal) proposal = {base->manifest(), table::Transaction::Delete({})};
      table::Manifest& next = proposal->manifest;
      if (is_altered) proposal->transaction = table::Transaction::Merge(next);
      table::side_record::MarkCheckpoint(latest->version() + 1, next);
      next.operation = table::Operation::kPurge;
      ARROW_RETURN_NOT_OK(RecordBans(files, next));
      maintenance::NotePurgedVersions(versions, next);
      ARROW_RETURN_NOT_OK(MarkIfNamesAreGone(versions, next));
      return proposal;
    };
    ARROW_ASSIGN_OR_RAISE(auto committed, table::Commit(files, CommitOptions(), propose));
    result_.rows_deleted += committed->manifest().change.rows_removed;
    table_ = read::HandleOn(std::move(committed));
    std::ranges::move(indices_dropped, std::back_inserter(result_.indices_dropped));
    return Status::OK();
  }

  Status Remove(Findings found) {
    ARROW_RETURN_NOT_OK(
        maintenance::withheld::KeepCopyOfPurges(store_, read::SnapshotOf(table_)->manifest()));
    std::erase(found.versions, found.history.latest());
    ARROW_ASSIGN_OR_RAISE(CleanupPlan plan, PlanRemoval(std::move(found.history), found.versions));
    ARROW_RETURN_NOT_OK(maintenance::RunCleanup(environment_, plan, options_.control.stop));
    Record(plan, result_);
    return Status::OK();
  }

  // No version holds a matching row any more. Their files must be gone too.
  Result<PurgeResult> Confirmed() {
    for (const std::string& name : search_.tainted_files()) {
      ARROW_ASSIGN_OR_RAISE(const auto info, store_.Stat(name));
      if (!info) continue;
      return Error(ErrorKind::kCommitConflict,
                   "{}/{} holds purged rows and is in no version, but is still there; remove it",
                   store_.uri(), name);
    }
    for (const auto& [folder, name] : search_.indices().names()) {
      ARROW_ASSIGN_OR_RAISE(const auto left, store_.ListFiles(folder));
      if (left.empty()) continue;
      return Error(
          ErrorKind::kCommitConflict,
          "{}/{} may hold purged values and is in no version, but is still there; remove it",
          store_.uri(), folder);
    }
    // An interrupted purge may have removed them without a flush.
    ARROW_RETURN_NOT_OK(store_.Flush(table::kDataFolder));
    result_.version = table_.version();
    ARROW_RETURN_NOT_OK(At("the purge is complete", ListKeptTexts(result_)));
    return std::move(result_);
  }

  Table& table_;
  const std::string_view predicate_;
  const PurgeOptions& options_;
  const table::Environment environment_;
  store::Store& store_;
  maintenance::RowSearch search_;
  PurgeResult result_;
  bool must_shut_out_ = false;
};

}  // namespace

Result<PurgeResult> Purge(Table& table, std::string_view predicate,
                          const PurgeOptions& options) try {
  ARROW_RETURN_NOT_OK(read::SnapshotToChange(table));
  return Purger(table, predicate, options).Run();
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
