#include "table/commit/commit.h"

#include <algorithm>

#include "base/random.h"
#include "table/commit/note.h"
#include "table/features.h"
#include "table/indices.h"
#include "table/parts.h"
#include "table/side_record.h"
#include "table/versions/history.h"
#include "table/versions/lineage.h"

namespace lance_nd::table {
namespace {

constexpr int kMaxAttempts = 200;

enum class Landing { kLanded, kLost, kStranded };

class Committer {
 public:
  Committer(NewFiles& files, const CommitOptions& options)
      : environment_(files.environment()),
        store_(files.store()),
        files_(files),
        options_(options),
        latest_(options.base),
        checked_up_to_(options.base ? options.base->version() : 0) {}

  Result<SnapshotPointer> Run(const Propose& propose) {
    ARROW_ASSIGN_OR_RAISE(note_, CompleteNote(options_.note));
    ARROW_RETURN_NOT_OK(store::CheckIsWritable(store_));
    for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
      if (attempt > 0) environment_.before_retry(attempt);
      ARROW_RETURN_NOT_OK(options_.stop.Poll());
      ARROW_ASSIGN_OR_RAISE(const History history, History::List(store_, OldestOfInterest()));
      auto proposal = ProposeOnLatest(history, propose);
      if (!proposal.ok()) {
        ARROW_ASSIGN_OR_RAISE(const bool overtaken, WasCleanedUp(history, proposal.status()));
        if (overtaken) continue;
        // A change may read what it has written. If a cleanup took that, the table is not damaged.
        if (store::IsNotFound(proposal.status()) ||
            KindOf(proposal.status()) == ErrorKind::kCorrupt)
          ARROW_RETURN_NOT_OK(files_.CheckNoneWasTaken());
        return latest_ ? latest_->Explain(proposal.status()) : proposal.status();
      }
      if (!proposal->has_value()) {
        // There may be nothing to do because a first try did it, and died before its flush.
        ARROW_RETURN_NOT_OK(store_.Flush(kVersionFolder));
        return latest_;
      }
      ARROW_ASSIGN_OR_RAISE(const bool landed, Publish(history, **proposal));
      if (landed) return std::make_shared<Snapshot>(environment_, std::move((*proposal)->manifest));
    }
    return Conflict(fmt::format("other writers got in first {} times", kMaxAttempts));
  }

 private:
  uint64_t OldestOfInterest() const {
    if (options_.passes_damage) return 0;
    return options_.base && options_.needs_same_lineage ? checked_up_to_ : History::kLatestOnly;
  }

  Status Conflict(std::string_view reason) const {
    return Error(ErrorKind::kCommitConflict, "{}: {}; nothing has changed, open it again and retry",
                 store_.uri(), reason);
  }

  // The version that we worked on may have been replaced and cleaned up under our hands.
  Result<bool> WasCleanedUp(const History& before, const Status& error) const {
    if (!store::IsNotFound(error) && KindOf(error) != ErrorKind::kVersionNotFound) return false;
    ARROW_ASSIGN_OR_RAISE(const History now, History::List(store_, before.latest()));
    return !before.empty() && !now.Has(before.latest());
  }

  Proposed ProposeOnLatest(const History& history, const Propose& propose) {
    if (history.empty()) {
      if (options_.base && options_.needs_same_lineage) return history.NotFound(0);
      latest_ = nullptr;
      return propose(latest_);
    }
    Status loaded = Load(history, history.latest());
    if (options_.passes_damage) {
      for (auto version = history.versions().rbegin() + 1;
           version != history.versions().rend() && KindOf(loaded) == ErrorKind::kCorrupt;
           ++version) {
        loaded = Load(history, *version);
      }
    }
    ARROW_RETURN_NOT_OK(loaded);
    ARROW_RETURN_NOT_OK(At(store_.uri(), CheckWritable(latest_->manifest())));
    if (options_.base && options_.needs_same_lineage) ARROW_RETURN_NOT_OK(CheckLineage(history));
    return propose(latest_);
  }

  Status Load(const History& history, uint64_t version) {
    if (latest_ && latest_->version() == version) {
      // The time tells apart two tables that lay in the same place one after the other.
      ARROW_ASSIGN_OR_RAISE(const Summary summary, history.ReadSummary(version));
      if (summary.timestamp == latest_->manifest().timestamp) return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(Manifest manifest, history.Read(version));
    return Snapshot::Of(environment_, std::move(manifest)).Value(&latest_);
  }

  Status CheckLineage(const History& history) {
    if (latest_ != options_.base && latest_->version() <= options_.base->version()) {
      return Conflict("the table was removed and made anew meanwhile");
    }
    for (const uint64_t version : history.versions()) {
      if (version <= checked_up_to_) continue;
      const auto summary = history.ReadSummary(version);
      if (store::IsNotFound(summary.status())) continue;
      ARROW_RETURN_NOT_OK(summary);
      if (summary->operation == Operation::kOverwrite ||
          summary->operation == Operation::kRestore) {
        return Conflict(fmt::format("version {} replaced its content meanwhile ({})", version,
                                    OperationName(summary->operation)));
      }
      checked_up_to_ = version;
    }
    return Status::OK();
  }

  // A folder that no version uses yet may be from a writer that died before it flushed the name.
  Status FlushNewFolders(const Manifest& next) const {
    if (!latest_) return store_.Flush("");
    const auto has_deletions = [](const Manifest& manifest) {
      return std::ranges::any_of(manifest.fragments, &Fragment::has_deletion_file);
    };
    if (has_deletions(next) && !has_deletions(latest_->manifest())) {
      ARROW_RETURN_NOT_OK(store_.Flush(kDeletionFolder));
    }
    const bool is_first =
        side_record::FileName(next) && !side_record::FileName(latest_->manifest());
    return is_first ? store_.Flush(kSideRecordFolder) : Status::OK();
  }

  // Returns false if a rival took the version.
  Result<bool> Publish(const History& history, Proposal& proposal) {
    Manifest& next = proposal.manifest;
    const std::string uuid = RandomUuid();
    next.version = std::max(history.latest() + 1, proposal.least_version);
    // Times never go backwards, whatever the clocks of two writers say. They are whole
    // microseconds, so that a time that we print selects its version again.
    next.timestamp =
        std::max<TimePoint>(std::chrono::floor<std::chrono::microseconds>(environment_.now()),
                            latest_ ? latest_->manifest().timestamp : TimePoint());
    ARROW_RETURN_NOT_OK(CountFurtherParts(store_, latest_ ? &latest_->manifest() : nullptr, next));
    const int64_t before = latest_ ? latest_->manifest().CountRows() : 0;
    const int64_t after = next.CountRows();
    next.change = Change::Net(after - before, std::min({proposal.rows_replaced, before, after}));
    next.change.restored_version = proposal.restored_version;
    next.transaction_file = fmt::format("{}-{}.txn", history.latest(), uuid);
    next.inline_transaction.clear();
    ExtendLineage(latest_ ? &latest_->manifest() : nullptr, uuid.substr(24), next);
    UpdateFlags(next);
    if (latest_ && next.operation != Operation::kRestore)
      ARROW_RETURN_NOT_OK(At(store_.uri(), KeepIndicesTrue(latest_->manifest(), next)));
    const Bytes content = SerializeManifest(next, note_);
    ARROW_RETURN_NOT_OK(At(store_.uri(), CheckLimits(next, content.size())));

    ARROW_RETURN_NOT_OK(files_.Write(TransactionName(next), AsBytes(proposal.transaction.Serialize(
                                                                history.latest(), uuid, note_))));
    ARROW_RETURN_NOT_OK(FlushNewFolders(next));
    ARROW_RETURN_NOT_OK(files_.CheckStillThere(next, options_.stop));
    // Working out the change may have taken long enough for our version to come and go.
    ARROW_ASSIGN_OR_RAISE(const History now, History::List(store_, History::kLatestOnly));
    if (now.latest() != history.latest()) return false;
    ARROW_RETURN_NOT_OK(options_.stop.Poll());

    const std::string name = history.ManifestName(next.version);
    const Result<bool> created = store_.PutIfAbsent(name, content.span());
    if (created.ok() && !*created) return false;
    const auto landing = created.ok() ? Confirm(next) : AfterFailedPut(next, created.status());
    if (!landing.ok()) {
      files_.HandOver(next);
      files_.LeaveLease();
      return Error(
          ErrorKind::kCommitUnknown,
          "{}: cannot tell whether version {} was committed ({}); list the versions before "
          "trying again",
          store_.uri(), next.version, landing.status().message());
    }
    if (*landing == Landing::kLost) return created.status();
    if (*landing == Landing::kStranded) {
      // If it stays it must open. A cleanup may have seen it, so its files cannot be used again.
      if (!store_.Remove({name}).ok()) files_.HandOver(next);
      return Conflict(fmt::format("version {} came and was cleaned up meanwhile", next.version));
    }
    files_.HandOver(next);
    return true;
  }

  // The name was free, but that is no proof: a cleanup may have removed an earlier version of this
  // number. It never removes the latest, so in that case a later version does not descend from
  // ours.
  Result<Landing> Confirm(const Manifest& ours) const {
    const uint64_t version = ours.version;
    for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
      ARROW_ASSIGN_OR_RAISE(const History history, History::List(store_, version));
      if (history.latest() == version) return Landing::kLanded;
      if (history.latest() < version) continue;
      const uint64_t successor = *std::ranges::upper_bound(history.versions(), version);
      const auto manifest = history.Read(successor, SchemaUse::kSkip);
      if (store::IsNotFound(manifest.status())) continue;
      ARROW_RETURN_NOT_OK(manifest);
      const Descent descent = DescentOf(*manifest, ours);
      if (descent == Descent::kDescends) return Landing::kLanded;
      // Lance's restore and overwrite do not carry the list along.
      ARROW_ASSIGN_OR_RAISE(const Operation operation, ReadOperation(store_, *manifest));
      const bool list_was_replaced = !manifest->is_ours() && (operation == Operation::kRestore ||
                                                              operation == Operation::kOverwrite);
      if (list_was_replaced || descent == Descent::kUnknown) break;
      return Landing::kStranded;
    }
    return Status::IOError("later versions do not show where they came from");
  }

  // If the manifest is there all the same, it may not be on disk, so we cannot call it a success.
  Result<Landing> AfterFailedPut(const Manifest& ours, const Status& error) const {
    const uint64_t version = ours.version;
    ARROW_ASSIGN_OR_RAISE(const History history, History::List(store_, version));
    // A request that is still on its way may land at any time.
    const bool may_land = KindOf(error) == ErrorKind::kCommitUnknown;
    if (history.latest() < version && !may_land) return Landing::kLost;
    if (!history.Has(version)) return error;
    ARROW_ASSIGN_OR_RAISE(const Manifest found, history.Read(version, SchemaUse::kSkip));
    if (IsSameCommit(ours, found)) return error;
    ARROW_RETURN_NOT_OK(CheckIsNoStray(store_, history, found));
    return Landing::kLost;
  }

  const Environment& environment_;
  store::Store& store_;
  NewFiles& files_;
  const CommitOptions& options_;
  CommitNote note_;
  SnapshotPointer latest_;
  uint64_t checked_up_to_;
};

}  // namespace

Result<SnapshotPointer> Commit(NewFiles& files, const CommitOptions& options,
                               const Propose& propose) {
  return Committer(files, options).Run(propose);
}

Result<SnapshotPointer> LatestToChange(const Environment& environment,
                                       const CommitOptions& options) {
  NewFiles none(environment);
  return Commit(none, options, [](const SnapshotPointer&) { return std::nullopt; });
}

}  // namespace lance_nd::table
