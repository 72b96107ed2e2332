#include "archive/export/plan.h"

#include <algorithm>

#include "archive/export/names.h"
#include "base/tasks.h"
#include "maintenance/row_sources.h"
#include "read/plan/scan_plan.h"

namespace lance_nd::archive {
namespace {

struct Selected {
  Ranges rows;
  std::vector<std::string> paths;
};

Result<Selected> Select(const read::ScanPlan& scan, size_t fragment, bool skips_errors) {
  ARROW_ASSIGN_OR_RAISE(const read::Selected found, scan.Select(fragment));
  Selected selected{found.rows};
  if (found.rows.empty()) return selected;
  const auto on_damage =
      skips_errors ? maintenance::OnDamage::kLeaveEmpty : maintenance::OnDamage::kFail;
  ARROW_ASSIGN_OR_RAISE(
      const auto sources,
      maintenance::ReadSources(*scan.snapshot(), found.columns->reader(), found.rows, on_damage));
  selected.paths.reserve(sources.size());
  for (const model::Source& source : sources) {
    selected.paths.push_back(PlainPath(source.uri.empty() ? source.file : source.uri));
  }
  return selected;
}

// The filter may read arrays, so this is work for the workers too.
Result<Selected> SelectElsewhere(const table::Snapshot& snapshot, const table::Fragment& fragment,
                                 const ExportOptions& options) {
  task::Message task(task::TaskKind::kSelect);
  task.Add(snapshot.manifest(), {fragment}).Add(options.filter).Add(options.skip_errors ? 1 : 0);
  return task::Delegate(options.executor, task, options.control.stop,
                        [](task::MessageReader& result) -> Result<Selected> {
                          Selected selected{result.Rows()};
                          selected.paths.resize(Count(selected.rows));
                          for (std::string& path : selected.paths) path = result.Text();
                          return selected;
                        });
}

}  // namespace

Result<ExportPlan> PlanExport(const table::SnapshotPointer& snapshot,
                              const ExportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto scan,
                        read::ScanPlan::Make(snapshot, options.filter, "", options.control.stop));
  const std::vector<table::Fragment>& fragments = snapshot->manifest().fragments;
  std::vector<Selected> selected(fragments.size());
  const auto select = [&](size_t index) {
    ARROW_RETURN_NOT_OK(options.control.stop.Poll());
    return (options.executor ? SelectElsewhere(*snapshot, fragments[index], options)
                             : Select(scan, index, options.skip_errors))
        .Value(&selected[index]);
  };
  const int locally = ThreadsFor(snapshot->store().is_remote());
  ARROW_RETURN_NOT_OK(
      scan.Explain(task::ForEachTask(options.executor, fragments.size(), select, locally)));
  ExportPlan plan;
  plan.rows.reserve(selected.size());
  for (Selected& some : selected) {
    plan.rows.push_back(std::move(some.rows));
    std::ranges::move(std::exchange(some.paths, {}), std::back_inserter(plan.names));
  }
  MakeExportNames(plan.names);
  return plan;
}

Status RunSelectTask(const task::TaskCall& call) {
  ARROW_ASSIGN_OR_RAISE(const auto snapshot, call.Version());
  ARROW_ASSIGN_OR_RAISE(const auto scan,
                        read::ScanPlan::MakeUnchecked(snapshot, call.task.Text(), "", call.stop));
  if (snapshot->manifest().fragments.empty()) return InvalidArgument("the task has no fragment");
  ARROW_ASSIGN_OR_RAISE(const Selected selected, Select(scan, 0, call.task.Number() != 0));
  call.result.Add(selected.rows);
  for (const std::string& path : selected.paths) call.result.Add(path);
  return Status::OK();
}

}  // namespace lance_nd::archive
