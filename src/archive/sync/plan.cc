#include "archive/sync/plan.h"

#include <algorithm>

#include "archive/matching/matching.h"
#include "archive/sources/checksums.h"
#include "archive/sources/source_names.h"
#include "archive/sync/guard.h"
#include "archive/sync/idle.h"
#include "base/text.h"
#include "store/remote.h"

namespace lance_nd::archive {
namespace {

bool IsTooYoung(const FoundFile& file, std::chrono::nanoseconds min_age, TimePoint now) {
  if (min_age.count() == 0) return false;
  if (file.modified <= now) return now - file.modified < min_age;
  // A server's clock may be ahead. A time that was set, on the other hand, is that of a whole file.
  return file.modified - now < std::chrono::days(1) &&
         file.modified - file.changed < std::chrono::seconds(2);
}

SyncPlan EmptyPlan(const Listing& listing, size_t fragments) {
  SyncPlan plan;
  plan.result.failed = listing.unlisted_folders;
  plan.result.passed_over = listing.passed_over;
  plan.rows_removed.resize(fragments);
  return plan;
}

class Planner {
 public:
  Planner(const std::vector<std::string>& sources, const SyncOptions& options,
          const SearchArea& area, Matching& matching, FileRows& file_rows)
      : sources_(sources),
        options_(options),
        area_(area),
        matching_(matching),
        file_rows_(file_rows) {}

  Result<SyncPlan> Plan(const Listing& listing, size_t fragments) {
    plan_ = EmptyPlan(listing, fragments);
    fates_.resize(matching_.rows().size());
    ARROW_RETURN_NOT_OK(FindGoneRows());
    if (!options_.force_removal)
      ARROW_RETURN_NOT_OK(GuardSources(sources_, area_, matching_, gone_, options_.keep_missing));
    ARROW_RETURN_NOT_OK(SettleDoubts());
    for (const KnownFile& file : matching_.files()) Judge(file);
    for (const KnownRow* row : gone_) {
      if (!options_.keep_missing) Remove(*row, Fate::kGone);
    }
    MergeHiddenCopies();
    PlanRows();
    RecordFolderMoves();
    plan_.known_bans.insert(matching_.bans().all().begin(), matching_.bans().all().end());
    plan_.known_bans.insert(plan_.upkeep.bans.added.begin(), plan_.upkeep.bans.added.end());
    return std::move(plan_);
  }

 private:
  enum class Fate { kStays, kSuperseded, kReplaced, kGone };

  Fate& FateOf(const KnownRow& row) { return fates_[&row - matching_.rows().data()]; }

  void Remove(const KnownRow& row, Fate fate) {
    FateOf(row) = fate;
    ++plan_.rows_removed[row.stored.fragment];
    if (fate == Fate::kGone && gone_places_.insert(row.location()).second)
      plan_.result.deleted.push_back(row.source().name());
  }

  bool IsCovered(const KnownRow& row) const {
    return !area_.Of(row.location()).sources.empty() ||
           (!area_.Of(row.location()).is_below_source &&
            !area_.Of(*row.stored.place).sources.empty());
  }

  Status FindGoneRows() {
    for (const KnownRow& row : matching_.rows()) {
      if (row.file != nullptr || row.file_here != nullptr) continue;
      const std::string& uri = row.location();
      if (!IsCovered(row)) {
        covers_all_rows_ &= area_.Of(uri).is_below_source;
        continue;
      }
      // The search passes over files of other names, and so proves nothing about those.
      const bool is_proven = store::IsRemoteUri(uri) && HasSourceName(uri, options_.engine);
      if (is_proven || store::IsNotFound(LookAt(uri, options_.write.storage).fault))
        gone_.push_back(&row);
      ARROW_RETURN_NOT_OK(options_.control.stop.Poll());
    }
    for (const KnownRow* row : gone_) missing_places_.insert(*row->stored.place);
    return Status::OK();
  }

  // Files in doubt stop the sync. One that is excluded now stays away from then on.
  Status SettleDoubts() {
    if (matching_.unmatched_bans().empty()) return Status::OK();
    std::vector<const KnownFile*> doubtful;
    for (const KnownFile& file : matching_.files()) {
      if (matching_.IsInDoubt(file, true)) doubtful.push_back(&file);
    }
    if (!doubtful.empty() && !options_.bring_back) return matching_.Doubt(doubtful);
    const size_t known = plan_.upkeep.bans.added.size();
    if (!options_.exclude.empty()) ARROW_RETURN_NOT_OK(BanExcludedFiles());
    const bool is_settled = options_.bring_back || plan_.upkeep.bans.added.size() > known;
    if (is_settled && covers_all_rows_ && matching_.has_lost_bans())
      plan_.upkeep.bans.removed.insert({.flags = Ban::kLost | Ban::kPurged});
    return Status::OK();
  }

  Status BanExcludedFiles() {
    if (!matching_.has_doubts()) return Status::OK();
    IngestOptions unfiltered = options_;
    unfiltered.exclude.clear();
    ARROW_ASSIGN_OR_RAISE(const Listing all, FindFiles(sources_, unfiltered));
    std::unordered_set<std::string> with_rows;
    for (const KnownRow& row : matching_.rows())
      with_rows.insert(file_rows_.PlaceOf(row.location()));
    std::vector<const FoundFile*> excluded;
    for (const FoundFile& found : all.files) {
      const KnownFile file{.found = &found, .source = found.AsSource(), .fault = found.fault};
      if (area_.Of(file.source.uri).sources.empty() &&
          !with_rows.contains(file_rows_.PlaceOf(found.uri)) && matching_.IsInDoubt(file, true)) {
        excluded.push_back(&found);
      }
    }
    ARROW_ASSIGN_OR_RAISE(const auto checksums, ReadChecksums(excluded, options_));
    const bool may_be_purged = std::ranges::any_of(
        matching_.unmatched_bans(), [](const Ban* ban) { return ban->Is(Ban::kPurged); });
    for (size_t index = 0; index < excluded.size(); ++index) {
      if (!checksums[index].ok()) continue;
      const uint64_t content = model::ContentFingerprint(*checksums[index]);
      plan_.upkeep.bans.added.insert(BanOf(excluded[index]->AsSource(), content, may_be_purged,
                                           matching_.HasLiveRow(content)));
    }
    return Status::OK();
  }

  static Ban BanOf(const model::Source& file, uint64_t content, bool is_purged, bool is_only_here) {
    return {model::PlaceFingerprint(file.uri), content, file.stamp,
            static_cast<uint32_t>(*file.size),
            (is_purged ? Ban::kPurged : 0U) | (is_only_here ? Ban::kOnlyHere : 0U)};
  }

  void Judge(const KnownFile& file) {
    SyncResult& result = plan_.result;
    if (!file.fault.ok()) {
      // A path at which nothing is, and from which the table has nothing, is likely a mistake.
      if (!store::IsNotFound(file.fault) || !HadRows(file))
        result.failed.push_back({file.found->path, file.fault.message()});
      return;
    }
    if (file.row != nullptr) return Keep(file);
    const BanIndex::Found bans = matching_.BansOf(file);
    if (!bans.empty() && !options_.bring_back) {
      Withhold(file, bans);
    } else if (IsTooYoung(*file.found, options_.min_age, now_)) {
      ++result.waiting;
    } else {
      Write(file);
    }
  }

  bool HadRows(const KnownFile& file) const {
    const auto is_from_there = [&](const KnownRow& row) {
      return *row.stored.place == file.place || IsBelow(*row.stored.place, file.place) ||
             IsBelow(*row.stored.location, file.source.uri);
    };
    return missing_places_.contains(file.place) ||
           std::ranges::any_of(matching_.rows(), is_from_there);
  }

  void Keep(const KnownFile& file) {
    SyncResult& result = plan_.result;
    bool has_outdated_row = false;
    for (const KnownRow* row : file.rows_here) {
      if (row->file != nullptr) continue;
      Remove(*row, Fate::kSuperseded);
      if (row->source().checksum == file.source.checksum ||
          file_rows_.PlaceOf(row->location()) != file.place) {
        ++result.merged;
      } else if (file.row->has_moved) {
        result.deleted.push_back(row->source().name());
      } else {
        has_outdated_row = true;
      }
    }
    if (file.row->has_moved) {
      result.moved.push_back(file.source.file);
    } else if (has_outdated_row) {
      result.changed.push_back(file.source.file);
    } else {
      ++result.unchanged;
    }
  }

  // The entry follows the file, and notes its stamp so that the next sync need not read it.
  void Withhold(const KnownFile& file, const BanIndex::Found& bans) {
    ++plan_.result.withheld;
    plan_.result.withheld_files.push_back(file.source.file);
    const bool is_purged =
        std::ranges::any_of(bans, [](const Ban* ban) { return ban->Is(Ban::kPurged); });
    const auto bans_content = [&](const Ban* ban) {
      return ban->content == file.content && !ban->Is(Ban::kOnlyHere) &&
             ban->Is(Ban::kPurged) == is_purged;
    };
    const bool is_everywhere = std::ranges::any_of(bans, bans_content) ||
                               (!file.bans_by_time.empty() && !matching_.HasLiveRow(file.content));
    Ban now = BanOf(file.source, file.content, is_purged, !is_everywhere);
    if (std::ranges::all_of(bans, [](const Ban* ban) { return ban->Is(Ban::kByRule); }))
      now.flags |= Ban::kByRule;
    const auto says_so = [&](const Ban* ban) {
      return std::tie(ban->content, ban->state, ban->flags) ==
             std::tie(now.content, now.state, now.flags);
    };
    if (std::ranges::any_of(file.bans_here, says_so)) return;
    BanChanges& changes = plan_.upkeep.bans;
    changes.added.insert(now);
    for (const Ban* ban : file.bans_by_time) changes.removed.insert(*ban);
    for (const Ban* ban : file.bans_here) {
      if (ban->Is(Ban::kOnlyHere) ? is_purged || ban->content == file.content
                                  : is_everywhere && ban->content == file.content)
        changes.removed.insert(*ban);
    }
  }

  void Write(const KnownFile& file) {
    SyncPlan::Write& write = plan_.writes.emplace_back();
    plan_.files.push_back(*file.found);
    for (const Ban* ban : file.bans_by_time) write.lifted.push_back(*ban);
    for (const Ban* ban : file.bans_here) {
      if (ban->Is(Ban::kByRule) && ban->Is(Ban::kOnlyHere)) write.lifted.push_back(*ban);
    }
    for (const KnownRow* row : file.rows_here) {
      if (row->file != nullptr) continue;
      write.has_row = true;
      write.loses_correction |= row->stored.is_corrected;
      Remove(*row, Fate::kReplaced);
      if (file_rows_.PlaceOf(row->location()) != file.place)
        write.replaced.push_back(row->source());
    }
  }

  // 0.1 took files from snapshots and trash folders too.
  void MergeHiddenCopies() {
    std::unordered_set<std::string_view> visible;
    for (const KnownRow& row : matching_.rows()) {
      if (!row.is_old() || !row.amended || row.file != nullptr || FateOf(row) != Fate::kStays ||
          !area_.Of(row.location()).is_hidden)
        continue;
      if (visible.empty()) {
        for (const KnownFile& file : matching_.files()) {
          if (file.row != nullptr) visible.insert(file.source.checksum);
        }
      }
      if (!visible.contains(row.source().checksum)) continue;
      Remove(row, Fate::kSuperseded);
      ++plan_.result.merged;
    }
  }

  static model::Source Renewed(const KnownRow& row) {
    if (row.file == nullptr) return row.source();
    model::Source source = row.file->source;
    if (row.has_moved) return source;
    source.file = row.source().file;
    source.uri = row.location();
    return source;
  }

  void PlanRows() {
    for (const KnownRow& row : matching_.rows()) {
      if (FateOf(row) == Fate::kGone) plan_.gone.push_back(row.source());
      std::optional<model::Source> after;
      if (FateOf(row) != Fate::kSuperseded) after = Renewed(row);
      if (after != *row.stored.source) plan_.upkeep.rows.try_emplace(*row.stored.source);
    }
    if (plan_.upkeep.rows.empty()) return;
    for (const KnownRow& row : matching_.rows()) {
      const auto found = plan_.upkeep.rows.find(*row.stored.source);
      if (found == plan_.upkeep.rows.end()) continue;
      found->second.push_back(FateOf(row) == Fate::kSuperseded ? std::nullopt
                                                               : std::optional(Renewed(row)));
    }
  }

  // Also while nothing is banned: a restore may take the rows back to before the move.
  void RecordFolderMoves() {
    const std::vector<Ban>& entries = matching_.moved_folders();
    plan_.upkeep.bans.added.insert(entries.begin(), entries.end());
  }

  const std::vector<std::string>& sources_;
  const SyncOptions& options_;
  const SearchArea& area_;
  Matching& matching_;
  FileRows& file_rows_;
  const TimePoint now_ = table::SystemTime();
  std::vector<Fate> fates_;
  std::vector<const KnownRow*> gone_;
  std::unordered_set<std::string_view> gone_places_, missing_places_;
  bool covers_all_rows_ = true;
  SyncPlan plan_;
};

}  // namespace

Result<SyncPlan> PlanSync(const std::vector<std::string>& sources, const table::Snapshot* latest,
                          const SyncOptions& options, FileRows& rows) {
  ARROW_ASSIGN_OR_RAISE(const Listing listing, FindFiles(sources, options));
  ARROW_ASSIGN_OR_RAISE(const SearchArea area, SearchArea::Of(sources, options, listing));
  if (latest != nullptr) {
    ARROW_ASSIGN_OR_RAISE(const bool is_idle,
                          latest->Explain(RowsMirrorFiles(*latest, listing, options.control.stop)));
    if (is_idle) {
      SyncPlan plan = EmptyPlan(listing, latest->manifest().fragments.size());
      plan.result.unchanged = std::ssize(listing.files);
      return plan;
    }
  }
  Matching matching(latest, listing, area, options, rows);
  ARROW_RETURN_NOT_OK(matching.Run(Matching::Purpose::kSync));
  const auto is_there = [](const FoundFile& file) { return file.fault.ok(); };
  if (std::ranges::none_of(listing.files, is_there) && !options.keep_missing && options.on_warning)
    options.on_warning(options.engine.empty() ? "no NetCDF file was found" : "no source was found");
  return Planner(sources, options, area, matching, rows)
      .Plan(listing, latest == nullptr ? 0 : latest->manifest().fragments.size());
}

}  // namespace lance_nd::archive
