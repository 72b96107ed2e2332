#include "archive/export/export.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "archive/export/journal.h"
#include "archive/sources/transfers.h"
#include "base/exceptions.h"
#include "base/tasks.h"
#include "formats/worker/workers.h"
#include "model/columns.h"
#include "read/rows/fragment_rows.h"
#include "read/table.h"
#include "store/local_store.h"
#include "store/remote.h"

namespace lance_nd {
namespace archive {
namespace {

namespace fs = std::filesystem;

// Of one task, or of what waits in a temporary folder for its upload.
constexpr int64_t kMostRowsInPart = 256;

struct Part {
  const table::Fragment* fragment;
  Ranges rows;
  std::span<const std::string> names;
};

// The rows that were passed over, if that was asked for. Safe to share between threads.
class Skipped {
 public:
  explicit Skipped(bool is_allowed) : is_allowed_(is_allowed) {}

  Status Add(const std::string& name, const Status& reason) {
    if (!is_allowed_) return reason;
    const std::scoped_lock lock(mutex_);
    reasons_[name] = reason;
    return Status::OK();
  }

  const std::map<std::string, Status>& reasons() const { return reasons_; }

 private:
  const bool is_allowed_;
  std::mutex mutex_;
  std::map<std::string, Status> reasons_;
};

// Reads the rows of a part. After damage it goes on row by row, since a batch fails as a whole.
class PartRows {
 public:
  PartRows(const table::Snapshot& snapshot, const Part& part, const ExportOptions& options)
      : snapshot_(snapshot), part_(part), options_(options) {}

  bool is_done() const { return next_ == std::ssize(part_.names); }
  const std::string& next_name() const { return part_.names[next_]; }

  Result<read::FragmentRows::Row> Next() {
    const Range position{next_, next_ + 1};
    ++next_;
    if (!has_met_damage_) {
      Result<read::FragmentRows::Row> row = Read(part_.rows);
      has_met_damage_ = options_.skip_errors && store::IsDamage(row.status());
      if (!has_met_damage_) return row;
    }
    rows_.reset();
    return Read(Pick(part_.rows, {&position, 1}));
  }

 private:
  Result<read::FragmentRows::Row> Read(RangeSpan rows) {
    if (!rows_) {
      ARROW_ASSIGN_OR_RAISE(
          rows_, read::FragmentRows::Open(snapshot_, *part_.fragment, rows, options_.project));
    }
    return rows_->Next();
  }

  const table::Snapshot& snapshot_;
  const Part& part_;
  const ExportOptions& options_;
  std::optional<read::FragmentRows> rows_;
  int64_t next_ = 0;
  bool has_met_damage_ = false;
};

std::vector<Part> Split(const table::Snapshot& snapshot, const ExportPlan& plan,
                        int64_t most_rows) {
  std::vector<Part> parts;
  std::span<const std::string> names = plan.names;
  for (size_t index = 0; index < plan.rows.size(); ++index) {
    for (int64_t first = 0, total = Count(plan.rows[index]); first < total;) {
      const int64_t count = std::min(most_rows, total - first);
      parts.push_back({&snapshot.manifest().fragments[index],
                       Pick(plan.rows[index], Ranges{{first, first + count}}), names.first(count)});
      names = names.subspan(count);
      first += count;
    }
  }
  return parts;
}

netcdf::ExportJob JobFor(const table::Snapshot& snapshot, read::FragmentRows::Row row,
                         const std::string& folder, const std::string& name) {
  netcdf::ExportJob job{folder + name, std::move(row.dataset), folder.size()};
  for (const read::SplitVariable& variable : row.split) job.split.push_back(variable.name());
  job.next_tile =
      [&snapshot, split = std::move(row.split), variable = size_t{0}, tile = size_t{0},
       corrections =
           std::vector<model::Corrections>()]() mutable -> Result<std::optional<netcdf::Tile>> {
    if (variable == split.size()) return std::nullopt;
    if (tile == 0) {
      ARROW_ASSIGN_OR_RAISE(corrections, snapshot.Explain(split[variable].ReadCorrections()));
    }
    netcdf::Tile next{variable, split[variable].tiling()[static_cast<int64_t>(tile)], nullptr,
                      std::move(corrections[tile])};
    ARROW_ASSIGN_OR_RAISE(next.values, snapshot.Explain(split[variable].Read(next.box)));
    tile = (tile + 1) % corrections.size();
    if (tile == 0) ++variable;
    return next;
  };
  return job;
}

Status WriteToDisk(const table::Snapshot& snapshot, std::span<const Part> parts,
                   const fs::path& folder, const ExportOptions& options, ProgressMeter& meter,
                   Skipped& skipped) {
  const std::string start = folder / "";
  std::optional<PartRows> rows;
  const auto next_job = [&]() -> Result<std::optional<netcdf::ExportJob>> {
    while (!parts.empty() || (rows && !rows->is_done())) {
      if (!rows || rows->is_done()) {
        rows.emplace(snapshot, std::exchange(parts, parts.subspan(1))[0], options);
        continue;
      }
      const std::string& name = rows->next_name();
      Result<read::FragmentRows::Row> row = rows->Next();
      ARROW_RETURN_NOT_OK(meter.Advance(1));
      if (row.ok()) return JobFor(snapshot, row.MoveValueUnsafe(), start, name);
      const Status reason = snapshot.Explain(row.status());
      ARROW_RETURN_NOT_OK(store::IsDamage(reason) ? skipped.Add(name, reason) : reason);
    }
    return std::nullopt;
  };
  return netcdf::WriteFiles(next_job, options.jobs, options.control.stop,
                            [&](const netcdf::ExportJob& job, const Status& reason) {
                              return skipped.Add(job.path.substr(start.size()), reason);
                            });
}

Status Write(const table::Snapshot& snapshot, std::span<const Part> parts,
             const std::string& folder, const ExportOptions& options, ProgressMeter& meter,
             Skipped& skipped) {
  if (!store::IsRemoteUri(folder))
    return WriteToDisk(snapshot, parts, folder, options, meter, skipped);
  ARROW_ASSIGN_OR_RAISE(const auto bucket, store::OpenStore(folder, options.storage));
  for (const Part& part : parts) {
    ARROW_ASSIGN_OR_RAISE(const auto staging, TemporaryFolder::Make());
    ARROW_RETURN_NOT_OK(
        WriteToDisk(snapshot, {&part, 1}, staging->path(), options, meter, skipped));
    std::vector<std::string> names(part.names.begin(), part.names.end());
    std::erase_if(names, [&](const std::string& name) { return skipped.reasons().contains(name); });
    ARROW_RETURN_NOT_OK(Upload(staging->path(), names, *bucket, options.control.stop));
  }
  return Status::OK();
}

// Each file is flushed as it is written. Its name lasts only once its folder is.
Status FlushFolders(const std::string& folder, const std::vector<std::string>& names) {
  if (store::IsRemoteUri(folder)) return Status::OK();
  std::set<std::string> parents;
  for (const std::string& name : names) parents.insert((fs::path(folder) / name).parent_path());
  for (const std::string& parent : parents) {
    ARROW_ASSIGN_OR_RAISE(const auto disk, store::OpenLocalStore(parent, parent));
    ARROW_RETURN_NOT_OK(disk->Flush(""));
  }
  return Status::OK();
}

struct ExportTask {
  static constexpr std::string_view kName = "export";
  task::Excerpt excerpt;
  Ranges rows;
  /// One for each row.
  std::vector<std::string> names;
  std::string folder;
  std::optional<std::vector<std::string>> project;
  bool skips_errors = false;

  /// Why it passed over some names.
  Result<std::map<std::string, Status>> Run(const task::Context& context) const {
    // The names were free when the export began, so a file that is there is from an earlier try.
    std::vector<std::string> missing_names;
    Ranges missing;
    for (int64_t position = 0; position < std::ssize(names); ++position) {
      std::error_code ignored;
      if (!store::IsRemoteUri(folder) && fs::exists(fs::path(folder) / names[position], ignored))
        continue;
      missing_names.push_back(names[position]);
      Extend(missing, {position, position + 1});
    }
    ExportOptions options{.jobs = 1, .control = {context.stop}, .storage = context.storage};
    options.project = project;
    options.skip_errors = skips_errors;
    const Part part{&excerpt.fragments[0], Pick(rows, missing), missing_names};
    ProgressMeter meter(options.control, std::ssize(missing_names));
    Skipped skipped(skips_errors);
    ARROW_RETURN_NOT_OK(Write(*context.Open(excerpt), {&part, 1}, folder, options, meter, skipped));
    return skipped.reasons();
  }
};

Status WriteElsewhere(const table::Snapshot& snapshot, const Part& part, const std::string& folder,
                      const ExportOptions& options, Skipped& skipped) {
  ARROW_ASSIGN_OR_RAISE(auto excerpt, task::Excerpt::WithOtherParts(snapshot, *part.fragment));
  const ExportTask task{std::move(excerpt), part.rows,       {part.names.begin(), part.names.end()},
                        SourceUri(folder),  options.project, options.skip_errors};
  ARROW_ASSIGN_OR_RAISE(const auto reasons,
                        task::Delegate(options.executor, task, options.control.stop));
  for (const auto& [name, reason] : reasons) ARROW_RETURN_NOT_OK(skipped.Add(name, reason));
  return Status::OK();
}

}  // namespace

const task::Kind kExportTask = task::Kind::Of<ExportTask>();

}  // namespace archive

Result<ExportResult> Export(const Table& table, std::string_view folder,
                            const ExportOptions& options) try {
  if (folder.empty()) return InvalidArgument("the export folder has no name");
  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  if (options.project) ARROW_RETURN_NOT_OK(read::ColumnsOfVariables(snapshot, *options.project));
  ARROW_ASSIGN_OR_RAISE(const Pin pin, Pin::Take(table, {.stop = options.control.stop}));
  ARROW_ASSIGN_OR_RAISE(auto plan,
                        snapshot.Explain(archive::PlanExport(read::SnapshotOf(table), options)));
  const std::string target(folder);
  ARROW_ASSIGN_OR_RAISE(auto journal,
                        archive::ExportJournal::Begin(snapshot, target, options, plan));
  const bool is_in_parts = options.executor || store::IsRemoteUri(folder);
  const auto parts =
      archive::Split(snapshot, plan, is_in_parts ? archive::kMostRowsInPart : INT64_MAX);
  ProgressMeter meter(options.control, std::ssize(plan.names));
  archive::Skipped skipped(options.skip_errors);
  const auto delegate = [&](size_t index) {
    ARROW_RETURN_NOT_OK(archive::WriteElsewhere(snapshot, parts[index], target, options, skipped));
    return meter.Advance(std::ssize(parts[index].names));
  };
  Status outcome = snapshot.Explain(
      options.executor ? task::ForEachTask(options.executor, parts.size(), delegate)
                       : archive::Write(snapshot, parts, target, options, meter, skipped));
  std::erase_if(plan.names,
                [&](const std::string& name) { return skipped.reasons().contains(name); });
  if (outcome.ok()) outcome = archive::FlushFolders(target, plan.names);
  ARROW_RETURN_NOT_OK(journal.End(outcome));
  ExportResult result{journal.files_done() + std::ssize(plan.names)};
  if (options.skip_errors) result.skipped.emplace();
  for (const auto& [name, reason] : skipped.reasons())
    result.skipped->push_back({name, reason.message()});
  return result;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
