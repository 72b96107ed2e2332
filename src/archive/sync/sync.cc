#include "archive/sync/sync.h"

#include <algorithm>
#include <set>

#include "archive/ingest/load.h"
#include "archive/sources/engine_process.h"
#include "archive/sources/source_options.h"
#include "archive/sync/plan.h"
#include "base/exceptions.h"
#include "base/tasks.h"
#include "base/text.h"
#include "base/wording.h"
#include "maintenance/compact/tiers.h"
#include "read/table.h"
#include "table/versions/history.h"
#include "write/settings.h"
#include "write/writer.h"

namespace lance_nd {
namespace {

using archive::RowChanges;
using table::SnapshotPointer;

// One pass over the sources.
class Pass {
 public:
  Pass(const table::Environment& environment, const SyncOptions& options)
      : environment_(environment), options_(options) {}

  Result<SyncResult> Run(const std::vector<std::string>& sources) {
    Result<Table> existing = read::OpenTable(environment_);
    if (KindOf(existing.status()) != ErrorKind::kTableNotFound) {
      ARROW_ASSIGN_OR_RAISE(table_, std::move(existing));
    }
    ARROW_RETURN_NOT_OK(OpenWriter());  // Bad options should fail a dry run and an idle one too.
    const SnapshotPointer latest = table_ ? read::SnapshotOf(*table_) : nullptr;
    ARROW_ASSIGN_OR_RAISE(admission_, edit::Admission::Of(latest.get(), options_.require));
    planned_on_ = latest;
    ARROW_ASSIGN_OR_RAISE(plan_, archive::PlanSync(sources, latest.get(), options_, rows_));
    // A mistyped engine finds no source, and a dry run reads none.
    if (plan_.files.empty() ? plan_.result.unchanged == 0 : options_.dry_run)
      ARROW_RETURN_NOT_OK(archive::CheckEngine(options_));
    for (const SkippedFile& file : plan_.result.failed) {
      if (options_.on_file) options_.on_file(file.file, InvalidArgument("{}", file.reason));
    }
    plan_.result.version = table_ ? table_->version() : 0;
    ARROW_RETURN_NOT_OK(options_.dry_run ? Predict() : Apply());
    plan_.result.corrections_lost.assign(corrections_lost_.begin(), corrections_lost_.end());
    return std::move(plan_.result);
  }

 private:
  size_t FilesPerCommit() const {
    return options_.commit_every > 0 ? options_.commit_every
                                     : std::max<size_t>(plan_.files.size(), 1);
  }

  int64_t TargetBytes() const {
    const table::Manifest none;
    return write::TargetBytes(table_ ? read::SnapshotOf(*table_)->manifest() : none,
                              options_.write.target_fragment_bytes);
  }

  bool HasWork() const {
    return !plan_.empty() ||
           (table_ && TargetBytes() != write::TargetBytes(read::SnapshotOf(*table_)->manifest(),
                                                          kTablesFragmentBytes));
  }

  bool HasChangedRows() const {
    const SyncResult& result = plan_.result;
    return !result.added.empty() || !result.changed.empty() || !result.deleted.empty() ||
           result.merged > 0;
  }

  void CountWritten(size_t index) {
    SyncResult& result = plan_.result;
    (plan_.writes[index].has_row ? result.changed : result.added)
        .push_back(EscapeInvalidUtf8(plan_.files[index].path));
    if (plan_.writes[index].loses_correction) corrections_lost_.insert(result.changed.back());
  }

  // Its entry spares the next sync reading it. At another place, the rules judge it anew.
  void Withhold(size_t index, model::Source file, RowChanges& changes) {
    SyncResult& result = plan_.result;
    ++result.withheld;
    result.withheld_files.push_back(file.file);
    if (plan_.writes[index].has_row) result.deleted.push_back(file.file);
    changes.bans.added.insert({model::PlaceFingerprint(file.uri),
                               model::ContentFingerprint(file.checksum), file.stamp,
                               static_cast<uint32_t>(file.size.value_or(0)),
                               archive::Ban::kByRule | archive::Ban::kOnlyHere});
    changes.withheld.push_back(std::move(file));
  }

  Result<Writer> OpenWriter() const {
    WriteOptions write = options_.write;
    write.mode = table_ ? WriteMode::kAppend : WriteMode::kCreate;
    write.stop = options_.control.stop;
    return table_ ? Writer::Open(*table_, write) : write::OpenWriter(environment_, write);
  }

  Status Apply() {
    // What a pass before this one committed counts as done, even if that died before its flush.
    if (table_) ARROW_RETURN_NOT_OK(environment_.store->Flush(table::kVersionFolder));
    if (!HasWork()) return Status::OK();
    ProgressMeter meter(options_.control, std::ssize(plan_.files));
    size_t first = 0;
    do {
      const size_t end = std::min(first + FilesPerCommit(), plan_.files.size());
      ARROW_RETURN_NOT_OK(Commit(first, end, meter));
      first = end;
    } while (first < plan_.files.size());
    if (!table_) return Status::OK();
    if (HasChangedRows() && options_.compact) ARROW_RETURN_NOT_OK(CompactAfterwards(*table_));
    plan_.result.version = table_->version();
    return Status::OK();
  }

  // The plan names such a row as the first commit leaves it, which may be this one.
  static void Remove(const std::vector<model::Source>& doomed, RowChanges& changes) {
    if (doomed.empty()) return;
    std::multiset<model::Source> left(doomed.begin(), doomed.end());
    for (auto& [before, turns] : changes.rows) {
      for (std::optional<model::Source>& after : turns) {
        if (after && left.extract(*after)) after.reset();
      }
    }
    for (const model::Source& source : left) changes.rows[source].emplace_back();
  }

  // Writes some of the plan's files. The first of them take the upkeep along, and the last the
  // removals.
  Status Commit(size_t first, size_t end, ProgressMeter& meter) {
    ARROW_ASSIGN_OR_RAISE(Writer writer, OpenWriter());
    RowChanges changes = std::exchange(plan_.upkeep, {});
    changes.replaces = RowChanges::Replaces::kRowsOfPlace;
    changes.corrections_lost = &corrections_lost_;
    changes.may_lift = [&](const archive::Ban& ban) {
      return options_.bring_back || plan_.known_bans.contains(ban) ||
             ban.Is(archive::Ban::kOnlyHere);
    };
    std::vector<model::Source> doomed;
    if (end == plan_.files.size()) doomed = plan_.gone;
    const auto on_loaded = [&](size_t index, Result<archive::Loaded> outcome) {
      const std::string& path = plan_.files[first + index].path;
      if (options_.on_file) options_.on_file(path, outcome.status());
      if (outcome.ok()) {
        const archive::SyncPlan::Write& write = plan_.writes[first + index];
        changes.bans.removed.insert(write.lifted.begin(), write.lifted.end());
        doomed.insert(doomed.end(), write.replaced.begin(), write.replaced.end());
        if (outcome->is_withheld) {
          Withhold(first + index, std::move(outcome->source), changes);
        } else {
          changes.written.push_back(std::move(outcome->source));
          CountWritten(first + index);
        }
      } else {
        plan_.result.failed.push_back({path, outcome.status().message()});
      }
      return meter.Advance(1);
    };
    ARROW_RETURN_NOT_OK(archive::LoadFiles(std::span(plan_.files).subspan(first, end - first),
                                           options_, admission_, writer, on_loaded));
    if (!table_ && changes.written.empty()) return Status::OK();
    Remove(doomed, changes);
    ARROW_ASSIGN_OR_RAISE(const auto written, write::WrittenRows::TakeFrom(writer));
    return Publish(written, changes);
  }

  Status Publish(const write::WrittenRows& written, const RowChanges& changes) {
    bool commits = false;
    uint64_t next_id = 0;
    const auto propose = [&](const SnapshotPointer& latest) -> table::Proposed {
      ARROW_ASSIGN_OR_RAISE(table::Proposal proposal, written.ProposeOn(latest));
      ARROW_RETURN_NOT_OK(archive::CheckSameRules(planned_on_.get(), latest.get()));
      proposal.manifest.operation = table::Operation::kSync;
      commits = !changes.written.empty();
      if (!latest) return proposal;
      next_id =
          latest->manifest().fragments.empty() ? 0 : latest->manifest().fragments.back().id + 1;
      write::RememberTarget(
          write::TargetBytes(latest->manifest(), options_.write.target_fragment_bytes),
          proposal.manifest);
      ARROW_ASSIGN_OR_RAISE(const bool is_amended,
                            archive::AmendProposal(*latest, changes, options_.file_attribute, rows_,
                                                   written.files(), proposal));
      commits |= is_amended;
      return commits ? std::optional(std::move(proposal)) : std::nullopt;
    };
    ARROW_ASSIGN_OR_RAISE(auto committed,
                          table::Commit(written.files(), written.commit_options(), propose));
    table_ = read::HandleOn(std::move(committed));
    plan_.result.has_committed |= commits;
    if (!first_new_id_) first_new_id_ = next_id;
    return Status::OK();
  }

  // The sync has landed, so whatever comes of this is no failure of it.
  Status CompactAfterwards(Table& table) {
    const CompactOptions options{.control = options_.control,
                                 .executor = options_.write.executor,
                                 .note = options_.write.note};
    const auto compacted = maintenance::CompactInTiers(table, options, first_new_id_.value_or(0));
    if (compacted.status().IsCancelled()) return compacted.status();
    if (compacted.ok()) {
      plan_.result.fragments_compacted = compacted->fragments_removed;
      if (compacted->rows_unindexed > 0 && compacted->fragments_removed > 0 &&
          options_.on_warning) {
        options_.on_warning(fmt::format("{} left unindexed until Lance's optimize_indices",
                                        Counted(compacted->rows_unindexed, "row")));
      }
    } else if (options_.on_warning) {
      options_.on_warning(fmt::format("synced as version {}, but not compacted: {}",
                                      table.version(), compacted.status().message()));
    }
    return Status::OK();
  }

  // The table's fragments as the pass would leave them. The new ones' sizes are a guess.
  Result<std::vector<maintenance::FragmentSize>> PredictFragments() {
    std::vector<maintenance::FragmentSize> sizes;
    if (table_) {
      const table::Snapshot& latest = *read::SnapshotOf(*table_);
      ARROW_ASSIGN_OR_RAISE(sizes,
                            maintenance::SizesOf(latest, latest.manifest().fragments, false));
      for (size_t index = 0; index < sizes.size(); ++index)
        sizes[index].deleted_rows += plan_.rows_removed[index];
      std::erase_if(sizes,
                    [](const auto& size) { return size.deleted_rows == size.physical_rows; });
    }
    for (size_t index = 0; index < plan_.files.size(); ++index) {
      if (index % FilesPerCommit() == 0 || sizes.back().bytes >= TargetBytes())
        sizes.emplace_back();
      sizes.back().bytes += plan_.files[index].size;
      ++sizes.back().physical_rows;
    }
    return sizes;
  }

  Status Predict() {
    if (!HasWork()) return Status::OK();
    SyncResult& result = plan_.result;
    for (size_t index = 0; index < plan_.files.size(); ++index) CountWritten(index);
    result.has_committed = true;
    result.version += 1 + (std::max<size_t>(plan_.files.size(), 1) - 1) / FilesPerCommit();
    if (!options_.compact || !HasChangedRows()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto sizes, PredictFragments());
    for (const maintenance::Group& group : maintenance::PlanTiers(sizes, TargetBytes())) {
      result.fragments_compacted += std::ssize(group);
    }
    if (result.fragments_compacted > 0) ++result.version;
    return Status::OK();
  }

  const table::Environment& environment_;
  const SyncOptions& options_;
  std::optional<Table> table_;
  SnapshotPointer planned_on_;
  edit::Admission admission_;
  std::set<std::string> corrections_lost_;
  archive::FileRows rows_;
  archive::SyncPlan plan_;
  /// Of the first fragment that this pass has written.
  std::optional<uint64_t> first_new_id_;
};

}  // namespace

Result<SyncResult> archive::SyncTable(const table::Environment& environment,
                                      const std::vector<std::string>& sources,
                                      const SyncOptions& given) {
  SyncOptions options = given;
  options.dry_run |= given.IngestOptions::dry_run;
  ARROW_ASSIGN_OR_RAISE(options.write.storage,
                        OptionsOfSources(given.write.storage, sources, environment.store->uri()));
  if (options.file_attribute.empty()) {
    return InvalidArgument("sync knows files by their source attributes, so it must add them");
  }
  if (options.commit_every < 0 || options.min_age.count() < 0) {
    return InvalidArgument("the files for each commit and the least age must not be negative");
  }
  SyncResult result;
  const auto pass = [&] { return Pass(environment, options).Run(sources).Value(&result); };
  Status status = RetryIfRulesChange(pass);
  // A rival made the table first. Nothing of ours was committed.
  if (KindOf(status) == ErrorKind::kTableExists) status = RetryIfRulesChange(pass);
  ARROW_RETURN_NOT_OK(status);
  return result;
}

Result<SyncResult> Sync(const std::vector<std::string>& sources, std::string_view uri,
                        const SyncOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(uri, options.write.storage));
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(*store));
  return archive::SyncTable({std::move(store)}, sources, options);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
