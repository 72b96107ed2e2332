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
struct SelectTask {
  static constexpr std::string_view kName = "select";
  task::Excerpt excerpt;
  std::string filter;
  bool skips_errors = false;

  Result<Selected> Run(const task::Context& context) const {
    ARROW_ASSIGN_OR_RAISE(const auto scan, read::ScanPlan::MakeUnchecked(context.Open(excerpt),
                                                                         filter, "", context.stop));
    return Select(scan, 0, skips_errors);
  }
};

}  // namespace

Result<ExportPlan> PlanExport(const table::SnapshotPointer& snapshot,
                              const ExportOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto scan,
                        read::ScanPlan::Make(snapshot, options.filter, "", options.control.stop));
  const std::vector<table::Fragment>& fragments = snapshot->manifest().fragments;
  std::vector<Selected> selected(fragments.size());
  const auto select = [&](size_t index) {
    ARROW_RETURN_NOT_OK(options.control.stop.Poll());
    // A fragment that has only further parts is not worth a task.
    if (!options.executor || fragments[index].further_parts == fragments[index].live_rows())
      return Select(scan, index, options.skip_errors).Value(&selected[index]);
    ARROW_ASSIGN_OR_RAISE(auto excerpt, task::Excerpt::WithOtherParts(*snapshot, fragments[index]));
    const SelectTask task{std::move(excerpt), options.filter, options.skip_errors};
    return task::Delegate(options.executor, task, options.control.stop).Value(&selected[index]);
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

const task::Kind kSelectTask = task::Kind::Of<SelectTask>();

}  // namespace lance_nd::archive
