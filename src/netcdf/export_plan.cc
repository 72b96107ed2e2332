#include "netcdf/export_plan.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <unordered_set>

#include <arrow/util/string.h>
#include <arrow/util/uri.h>

#include "base/tasks.h"
#include "maintenance/row_sources.h"
#include "nd/selection.h"
#include "store/remote.h"

namespace lance_nd::netcdf {
namespace {

namespace fs = std::filesystem;

struct Selected {
  Ranges rows;
  std::vector<std::string> paths;
};

// The path that a row came from, as plain names that cannot lead anywhere else. Empty if unknown.
std::string PlainPath(const maintenance::Source& source) {
  std::string text = source.uri.empty() ? source.file : source.uri;
  if (store::IsRemoteUri(text)) text = arrow::util::UriUnescape(text);
  std::ranges::replace(text, '\0', '_');
  std::string plain;
  for (const fs::path& part : fs::path(text).lexically_normal().relative_path()) {
    if (part.empty() || part == "." || part == "..") continue;
    plain += (plain.empty() ? "" : "/") + part.native();
  }
  return plain;
}

Result<Selected> Select(const table::Snapshot& snapshot, const table::Fragment& fragment,
                        const nd::Selector& selector) {
  table::FragmentReader reader(snapshot.store(), fragment);
  Selected selected;
  ARROW_ASSIGN_OR_RAISE(selected.rows, selector.Select(reader));
  ARROW_ASSIGN_OR_RAISE(const auto sources,
                        maintenance::ReadSources(snapshot, reader, selected.rows));
  selected.paths.reserve(sources.size());
  for (const maintenance::Source& source : sources) selected.paths.push_back(PlainPath(source));
  return selected;
}

// The filter may read arrays, so this is work for the workers too.
Result<Selected> SelectElsewhere(const table::Snapshot& snapshot, const table::Fragment& fragment,
                                 const ExportOptions& options) {
  table::Message task(table::TaskKind::kSelect);
  task.Add(snapshot.manifest(), {fragment}).Add(options.filter);
  return table::Delegate(options.executor, task, options.control.stop,
                         [](table::MessageReader& result) -> Result<Selected> {
                           Selected selected{result.Rows()};
                           selected.paths.resize(Count(selected.rows));
                           for (std::string& path : selected.paths) path = result.Text();
                           return selected;
                         });
}

void RemoveCommonFolders(std::vector<std::string>& paths) {
  std::optional<std::string_view> common;
  for (const std::string& path : paths) {
    if (path.empty()) continue;
    const std::string_view other = common.value_or(path);
    common = other.substr(0, std::ranges::mismatch(other, path).in1 - other.begin());
  }
  const size_t length = common.value_or("").rfind('/') + 1;
  for (std::string& path : paths) path.erase(0, length);
}

// Rows that share a source get a number, as does one that is named like a folder.
void MakeDistinct(std::vector<std::string>& names) {
  std::unordered_set<std::string> folders;
  for (size_t row = 0; row < names.size(); ++row) {
    std::string& name = names[row];
    if (name.empty()) name = fmt::format("row-{:06}.nc", row);
    if (arrow::internal::AsciiToLower(fs::path(name).extension().native()) == ".gz") {
      name.resize(name.size() - 3);
    }
    for (size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
      folders.insert(name.substr(0, end));
    }
  }
  std::unordered_set<std::string_view> taken(folders.begin(), folders.end());
  std::vector<std::string*> clashing;
  for (std::string& name : names) {
    if (!taken.insert(name).second) clashing.push_back(&name);
  }
  std::unordered_map<std::string, int> last_number;
  for (std::string* name : clashing) {
    const fs::path original = *name;
    while (taken.contains(*name)) {
      *name = fs::path(original).replace_filename(fmt::format("{}-{}{}", original.stem().native(),
                                                              ++last_number[original] + 1,
                                                              original.extension().native()));
    }
    taken.insert(*name);
  }
}

}  // namespace

Result<ExportPlan> PlanExport(const table::SnapshotPointer& snapshot,
                              const ExportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(
      const auto selector,
      nd::Selector::Make(snapshot, {.filter = options.filter, .stop = options.control.stop}));
  const std::vector<table::Fragment>& fragments = snapshot->manifest().fragments;
  std::vector<Selected> selected(fragments.size());
  const auto select = [&](size_t index) {
    ARROW_RETURN_NOT_OK(options.control.stop.Poll());
    return (options.executor ? SelectElsewhere(*snapshot, fragments[index], options)
                             : Select(*snapshot, fragments[index], selector))
        .Value(&selected[index]);
  };
  const int locally = ThreadsFor(snapshot->store().is_remote());
  ARROW_RETURN_NOT_OK(table::ForEachTask(options.executor, fragments.size(), select, locally));
  ExportPlan plan;
  plan.rows.reserve(selected.size());
  for (Selected& some : selected) {
    plan.rows.push_back(std::move(some.rows));
    std::ranges::move(std::exchange(some.paths, {}), std::back_inserter(plan.names));
  }
  RemoveCommonFolders(plan.names);
  MakeDistinct(plan.names);
  return plan;
}

Status RunSelectTask(const table::TaskCall& call) {
  ARROW_ASSIGN_OR_RAISE(const auto snapshot, call.Version());
  ARROW_ASSIGN_OR_RAISE(
      const auto selector,
      nd::Selector::Make(snapshot, {.filter = call.task.Text(), .stop = call.stop}));
  ARROW_ASSIGN_OR_RAISE(const Selected selected,
                        Select(*snapshot, snapshot->manifest().fragments.at(0), selector));
  call.result.Add(selected.rows);
  for (const std::string& path : selected.paths) call.result.Add(path);
  return Status::OK();
}

}  // namespace lance_nd::netcdf
