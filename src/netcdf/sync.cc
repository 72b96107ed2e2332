#include "netcdf/sync.h"

#include <algorithm>
#include <unordered_set>

#include "base/tasks.h"
#include "base/text.h"
#include "maintenance/compaction_plan.h"
#include "nd/open.h"
#include "netcdf/load.h"
#include "netcdf/sync_plan.h"
#include "table/deletions.h"
#include "table/history.h"

namespace lance_nd {
namespace {

using netcdf::RowFiles;
using table::SnapshotPointer;
using table::Withheld;

// One pass over the sources.
class Pass {
 public:
  Pass(const table::Environment& environment, const SyncOptions& options)
      : environment_(environment), options_(options) {}

  Result<SyncResult> Run(const std::vector<std::string>& sources) {
    Result<Table> existing = nd::OpenTable(environment_);
    if (KindOf(existing.status()) != ErrorKind::kTableNotFound) {
      ARROW_ASSIGN_OR_RAISE(table_, std::move(existing));
    }
    ARROW_RETURN_NOT_OK(OpenWriter());  // Bad options should fail a dry run and an idle one too.
    const SnapshotPointer latest = table_ ? table_->snapshot() : nullptr;
    ARROW_ASSIGN_OR_RAISE(plan_, netcdf::PlanSync(sources, latest.get(), options_, rows_));
    for (const SkippedFile& file : plan_.result.failed) {
      if (options_.on_file) options_.on_file(file.file, InvalidArgument("{}", file.reason));
    }
    plan_.result.version = table_ ? table_->version() : 0;
    ARROW_RETURN_NOT_OK(options_.dry_run ? Predict() : Apply());
    return std::move(plan_.result);
  }

 private:
  size_t FilesPerCommit() const {
    return options_.commit_every > 0 ? options_.commit_every
                                     : std::max<size_t>(plan_.files.size(), 1);
  }

  CompactOptions Compaction() const {
    return {.target_fragment_bytes = options_.write.target_fragment_bytes,
            .control = options_.control,
            .executor = options_.write.executor};
  }

  void CountWritten(size_t index) {
    SyncResult& result = plan_.result;
    (plan_.has_row[index] ? result.changed : result.added)
        .push_back(EscapeInvalidUtf8(plan_.files[index].path));
  }

  Result<Writer> OpenWriter() const {
    WriteOptions write = options_.write;
    write.mode = table_ ? WriteMode::kAppend : WriteMode::kCreate;
    write.stop = options_.control.stop;
    return table_ ? Writer::Open(*table_, write) : nd::OpenWriter(environment_, write);
  }

  Status Apply() {
    // What a pass before this one committed counts as done, even if that died before its flush.
    if (table_) ARROW_RETURN_NOT_OK(environment_.store->Flush(table::kVersionFolder));
    if (plan_.files.empty() && plan_.obsolete.empty()) return Status::OK();
    ProgressMeter meter(options_.control, std::ssize(plan_.files));
    size_t first = 0;
    do {
      const size_t end = std::min(first + FilesPerCommit(), plan_.files.size());
      ARROW_RETURN_NOT_OK(Commit(first, end, meter));
      first = end;
    } while (first < plan_.files.size());
    if (!table_) return Status::OK();
    const bool has_changed = !plan_.result.added.empty() || !plan_.result.changed.empty() ||
                             !plan_.result.deleted.empty();
    if (has_changed && options_.compact) ARROW_RETURN_NOT_OK(CompactAfterwards(*table_));
    plan_.result.version = table_->version();
    return Status::OK();
  }

  // Writes some of the plan's files. The last of them take the removals along.
  Status Commit(size_t first, size_t end, ProgressMeter& meter) {
    ARROW_ASSIGN_OR_RAISE(Writer writer, OpenWriter());
    std::vector<RowFiles::Row> written;
    const auto on_loaded = [&](size_t index, Result<maintenance::Source> outcome) {
      const std::string& path = plan_.files[first + index].path;
      if (options_.on_file) options_.on_file(path, outcome.status());
      if (outcome.ok()) {
        written.push_back({*outcome, rows_.PlaceOf(*outcome)});
        CountWritten(first + index);
      } else {
        plan_.result.failed.push_back({path, outcome.status().message()});
      }
      return meter.Advance(1);
    };
    ARROW_RETURN_NOT_OK(netcdf::LoadFiles(std::span(plan_.files).subspan(first, end - first),
                                          options_, writer, on_loaded));
    const bool removes = end == plan_.files.size() && !plan_.obsolete.empty();
    if (written.empty() && !removes) return Status::OK();
    const auto amend = [&](const SnapshotPointer& latest, table::NewFiles& files,
                           table::Proposal proposal) -> Result<std::optional<table::Proposal>> {
      proposal.manifest.operation = table::Operation::kSync;
      if (!latest) return proposal;
      return ReplaceRows(*latest, written, removes, files, std::move(proposal));
    };
    ARROW_ASSIGN_OR_RAISE(table_, nd::FinishAmended(writer, amend));
    return Status::OK();
  }

  // It goes by the latest version, not by the plan, so that a rival sync cannot double a file.
  Result<std::optional<table::Proposal>> ReplaceRows(const table::Snapshot& latest,
                                                     const std::vector<RowFiles::Row>& written,
                                                     bool removes, table::NewFiles& files,
                                                     table::Proposal proposal) {
    ARROW_ASSIGN_OR_RAISE(const auto withheld, Withheld::Read(latest.store(), latest.manifest()));
    std::unordered_set<std::string_view> places;
    std::vector<maintenance::Fingerprint> released;
    for (const RowFiles::Row& file : written) {
      places.insert(file.place);
      for (const maintenance::Fingerprint fingerprint : netcdf::FingerprintsOf(file)) {
        if (!withheld.Has(fingerprint)) continue;
        released.push_back(fingerprint);
        if (options_.bring_back) continue;
        return Error(ErrorKind::kCommitConflict, "the row of {} was deleted meanwhile; sync again",
                     file.source.file);
      }
    }
    int64_t count = 0;
    ARROW_ASSIGN_OR_RAISE(const auto rows, rows_.Select(latest, [&](const RowFiles::Row& row) {
      if (!places.contains(row.place) && !(removes && plan_.obsolete.contains(StateOf(row)))) {
        return false;
      }
      // If the file comes back as it was, so should its row, whatever was deleted long ago.
      if (const auto fingerprint = row.source.fingerprint()) released.push_back(*fingerprint);
      ++count;
      return true;
    }));
    if (written.empty() && count == 0) return std::nullopt;
    table::Manifest& next = proposal.manifest;
    const size_t added = next.fragments.size() - latest.manifest().fragments.size();
    ARROW_ASSIGN_OR_RAISE(const auto deletions, table::DeleteRows(files, rows, next));
    ARROW_RETURN_NOT_OK(Withheld::Remove(released, files, next));
    proposal.rows_replaced = std::min(count, std::ssize(written));
    if (count == 0) return proposal;
    proposal.transaction =
        !proposal.transaction.is_append() ? table::Transaction::Merge(next)
        : added == 0 ? table::Transaction::Delete(deletions)
                     : table::Transaction::Update(deletions, std::span(next.fragments).last(added));
    return proposal;
  }

  Status CompactAfterwards(Table& table) {
    const auto compacted = Compact(table, Compaction());
    if (compacted.ok()) plan_.result.fragments_compacted = compacted->fragments_removed;
    if (KindOf(compacted.status()) != ErrorKind::kInvalidTable) {
      return At(fmt::format("synced as version {}, but not compacted", table.version()),
                compacted.status());
    }
    if (options_.on_warning) options_.on_warning(compacted.status().message());
    return Status::OK();
  }

  // The table's fragments as the pass would leave them. The new ones' sizes are a guess.
  Result<std::vector<maintenance::FragmentSize>> PredictFragments() {
    std::vector<maintenance::FragmentSize> sizes;
    std::unordered_set<std::string> places;
    std::vector<maintenance::FragmentSize> added;
    for (size_t index = 0; index < plan_.files.size(); ++index) {
      const netcdf::FoundFile& file = plan_.files[index];
      places.insert(rows_.PlaceOf(netcdf::Describe(file, 0, 0)));
      if (index % FilesPerCommit() == 0 ||
          added.back().bytes >= Compaction().target_fragment_bytes) {
        added.emplace_back();
      }
      added.back().bytes += netcdf::Inspect(file).ValueOr(store::FileInfo()).size;
      ++added.back().physical_rows;
    }
    if (table_) {
      const table::Snapshot& latest = *table_->snapshot();
      ARROW_ASSIGN_OR_RAISE(sizes,
                            maintenance::SizesOf(latest, latest.manifest().fragments, false));
      ARROW_ASSIGN_OR_RAISE(const auto rows, rows_.Select(latest, [&](const RowFiles::Row& row) {
        return places.contains(row.place) || plan_.obsolete.contains(StateOf(row));
      }));
      for (size_t index = 0; index < rows.size(); ++index) {
        sizes[index].deleted_rows += Count(rows[index]);
      }
      std::erase_if(sizes,
                    [](const auto& size) { return size.deleted_rows == size.physical_rows; });
    }
    sizes.insert(sizes.end(), added.begin(), added.end());
    return sizes;
  }

  Status Predict() {
    if (plan_.files.empty() && plan_.obsolete.empty()) return Status::OK();
    SyncResult& result = plan_.result;
    for (size_t index = 0; index < plan_.files.size(); ++index) CountWritten(index);
    result.version += 1 + (std::max<size_t>(plan_.files.size(), 1) - 1) / FilesPerCommit();
    if (!options_.compact) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto sizes, PredictFragments());
    for (const maintenance::Group& group : maintenance::PlanGroups(sizes, Compaction())) {
      result.fragments_compacted += std::ssize(group);
    }
    if (result.fragments_compacted > 0) ++result.version;
    return Status::OK();
  }

  const table::Environment& environment_;
  const SyncOptions& options_;
  std::optional<Table> table_;
  RowFiles rows_;
  netcdf::SyncPlan plan_;
};

}  // namespace

Result<SyncResult> netcdf::SyncTable(const table::Environment& environment,
                                     const std::vector<std::string>& sources,
                                     const SyncOptions& options) {
  if (options.file_attribute.empty()) {
    return InvalidArgument("sync knows files by their source attributes, so it must add them");
  }
  if (options.commit_every < 0 || options.min_age.count() < 0) {
    return InvalidArgument("the files for each commit and the least age must not be negative");
  }
  Result<SyncResult> result = Pass(environment, options).Run(sources);
  // A rival made the table first. Nothing of ours was committed.
  if (KindOf(result.status()) == ErrorKind::kTableExists)
    return Pass(environment, options).Run(sources);
  return result;
}

Result<SyncResult> Sync(const std::vector<std::string>& sources, std::string_view uri,
                        const SyncOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(uri, options.write.storage));
  return netcdf::SyncTable({std::move(store)}, sources, options);
}

}  // namespace lance_nd
