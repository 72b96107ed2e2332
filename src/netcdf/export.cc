#include "netcdf/export.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/tasks.h"
#include "nd/fragment_rows.h"
#include "nd/layout.h"
#include "netcdf/codec/workers.h"
#include "netcdf/export_plan.h"
#include "netcdf/transfers.h"
#include "store/local_store.h"
#include "store/remote.h"

namespace lance_nd {
namespace netcdf {
namespace {

namespace fs = std::filesystem;

// Of one task, or of what waits in a temporary folder for its upload.
constexpr int64_t kMostRowsInPart = 256;

struct Part {
  const table::Fragment* fragment;
  Ranges rows;
  std::span<const std::string> names;
};

Status InTheWay(std::string_view path) {
  return InvalidArgument("{} is in the way, and export never overwrites; choose an empty folder",
                         path);
}

// So that nothing is written if anything is in the way. A link counts, wherever it leads.
Status CheckIsFree(const fs::path& folder, const fs::path& name) {
  fs::path path = folder;
  for (const fs::path& part : name) {
    path /= part;
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(path, ignored);
    if (!fs::exists(status)) return Status::OK();
    if (!fs::is_directory(status)) break;
  }
  return InTheWay(path.native());
}

Status CheckAreFree(std::string_view folder, const std::vector<std::string>& names,
                    const StorageOptions& storage) {
  if (!store::IsRemoteUri(folder)) {
    for (const std::string& name : names) ARROW_RETURN_NOT_OK(CheckIsFree(folder, name));
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const auto bucket, store::OpenRemoteStore(folder, storage));
  ARROW_ASSIGN_OR_RAISE(const auto files, bucket->ListTree(""));
  for (const std::string& name : names) {
    if (!std::ranges::binary_search(files, name, {}, &store::ListedFile::name)) continue;
    return InTheWay(bucket->uri() + "/" + name);
  }
  return Status::OK();
}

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

Status WriteToDisk(const table::Snapshot& snapshot, std::span<const Part> parts,
                   const fs::path& folder, const ExportOptions& options, ProgressMeter& meter) {
  std::optional<nd::FragmentRows> rows;
  std::span<const std::string> names;
  const auto next_job = [&]() -> Result<std::optional<ExportJob>> {
    for (; names.empty(); parts = parts.subspan(1)) {
      if (parts.empty()) return std::nullopt;
      ARROW_ASSIGN_OR_RAISE(rows, nd::FragmentRows::Open(snapshot, *parts[0].fragment,
                                                         parts[0].rows, options.project));
      names = parts[0].names;
    }
    ARROW_ASSIGN_OR_RAISE(Dataset row, rows->Next());  // NOLINT(*-optional-access)
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) return SystemError(error.value(), "create the folder", folder.string());
    ARROW_RETURN_NOT_OK(meter.Advance(1));
    const std::string start = folder / "";
    return ExportJob{start + std::exchange(names, names.subspan(1))[0], std::move(row),
                     start.size()};
  };
  return WriteFiles(next_job, options.jobs, options.control.stop);
}

Status Write(const table::Snapshot& snapshot, std::span<const Part> parts,
             const std::string& folder, const ExportOptions& options, ProgressMeter& meter) {
  if (!store::IsRemoteUri(folder)) return WriteToDisk(snapshot, parts, folder, options, meter);
  ARROW_ASSIGN_OR_RAISE(const auto bucket, store::OpenStore(folder, options.storage));
  for (const Part& part : parts) {
    ARROW_ASSIGN_OR_RAISE(const auto staging, TemporaryFolder::Make());
    ARROW_RETURN_NOT_OK(WriteToDisk(snapshot, {&part, 1}, staging->path(), options, meter));
    ARROW_RETURN_NOT_OK(Upload(staging->path(), part.names, *bucket, options.control.stop));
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

Status WriteElsewhere(const table::Snapshot& snapshot, const Part& part, const std::string& folder,
                      const ExportOptions& options) {
  table::Message task(table::TaskKind::kExport);
  task.Add(snapshot.manifest(), {*part.fragment}).Add(SourceUri(folder)).Add(part.rows);
  for (const std::string& name : part.names) task.Add(name);
  task.Add(options.project ? std::ssize(*options.project) : -1);
  for (const std::string& name : options.project.value_or(std::vector<std::string>()))
    task.Add(name);
  return table::Delegate(options.executor, task, options.control.stop,
                         [](table::MessageReader&) { return Status::OK(); });
}

}  // namespace

Status RunExportTask(const table::TaskCall& call) {
  ARROW_ASSIGN_OR_RAISE(const auto snapshot, call.Version());
  const std::string folder = call.task.Text();
  const Ranges all_rows = call.task.Rows();
  // The names were free when the export began, so a file that is there is from an earlier try.
  std::vector<std::string> names;
  Ranges missing;
  for (int64_t position = 0, count = Count(all_rows); position < count; ++position) {
    std::string name = call.task.Text();
    std::error_code ignored;
    if (!store::IsRemoteUri(folder) && fs::exists(fs::path(folder) / name, ignored)) continue;
    names.push_back(std::move(name));
    Extend(missing, {position, position + 1});
  }
  ExportOptions options{.jobs = 1, .control = {call.stop}, .storage = call.storage};
  if (const int64_t count = call.task.Number(); count >= 0) {
    for (std::string& name : options.project.emplace(count)) name = call.task.Text();
  }
  const Part part{&snapshot->manifest().fragments.at(0), Pick(all_rows, missing), names};
  ProgressMeter meter(options.control, std::ssize(names));
  return Write(*snapshot, {&part, 1}, folder, options, meter);
}

}  // namespace netcdf

Result<ExportResult> Export(const Table& table, std::string_view folder,
                            const ExportOptions& options) {
  if (folder.empty()) return InvalidArgument("the export folder has no name");
  const table::Snapshot& snapshot = *table.snapshot();
  if (options.project) ARROW_RETURN_NOT_OK(nd::ColumnsOfVariables(snapshot, *options.project));
  ARROW_ASSIGN_OR_RAISE(const Pin pin, Pin::Take(table, {.stop = options.control.stop}));
  ARROW_ASSIGN_OR_RAISE(const auto plan,
                        snapshot.Explain(netcdf::PlanExport(table.snapshot(), options)));
  ARROW_RETURN_NOT_OK(netcdf::CheckAreFree(folder, plan.names, options.storage));
  const bool is_in_parts = options.executor || store::IsRemoteUri(folder);
  const auto parts =
      netcdf::Split(snapshot, plan, is_in_parts ? netcdf::kMostRowsInPart : INT64_MAX);
  ProgressMeter meter(options.control, std::ssize(plan.names));
  const std::string target(folder);
  const auto delegate = [&](size_t index) {
    ARROW_RETURN_NOT_OK(netcdf::WriteElsewhere(snapshot, parts[index], target, options));
    return meter.Advance(std::ssize(parts[index].names));
  };
  ARROW_RETURN_NOT_OK(snapshot.Explain(
      options.executor ? table::ForEachTask(options.executor, parts.size(), delegate)
                       : netcdf::Write(snapshot, parts, target, options, meter)));
  ARROW_RETURN_NOT_OK(netcdf::FlushFolders(target, plan.names));
  return ExportResult{std::ssize(plan.names)};
}

}  // namespace lance_nd
