#include "maintenance/compact/draft.h"

#include <algorithm>
#include <map>

#include "maintenance/compact/output_writer.h"
#include "maintenance/compact/unused_names.h"
#include "write/stats/stats_renewal.h"

namespace lance_nd::maintenance {
namespace {

using table::Fragment;

// Each output has its own buffers, and encodes on all cores anyway.
constexpr int64_t kMostOutputsAtOnce = 4;
constexpr int64_t kOutputMemory = 192 << 20;

}  // namespace

Draft::Draft(table::SnapshotPointer snapshot)
    : snapshot_(std::move(snapshot)), fragments_(snapshot_->manifest().fragments) {
  lineages_.reserve(fragments_.size());
  for (size_t position = 0; position < fragments_.size(); ++position) {
    lineages_.push_back({{{position, {{0, fragments_[position].physical_rows}}}}, position});
  }
}

Status Draft::DropUnusedNames(const arrow::StopToken& stop,
                              std::span<const std::optional<Ranges>> rows_to_keep) {
  ARROW_ASSIGN_OR_RAISE(auto lean, WithoutUnusedNames(snapshot_, stop, rows_to_keep));
  drops_names_ = lean != snapshot_;
  snapshot_ = std::move(lean);
  return Status::OK();
}

Draft::Lineage Draft::Trace(const Output& output) const {
  Lineage lineage{.anchor = lineages_[output.anchor].anchor, .is_new = true};
  // For each source, the row at which each of its origins ends.
  std::map<size_t, std::vector<int64_t>> ends_by_source;
  for (const auto& [source, rows] : output.parts) {
    const std::vector<Origin>& origins = lineages_[source].origins;
    std::vector<int64_t>& ends = ends_by_source[source];
    for (size_t i = ends.size(); i < origins.size(); ++i) {
      ends.push_back((i == 0 ? 0 : ends.back()) + Count(origins[i].rows));
    }
    for (size_t i = std::ranges::upper_bound(ends, rows.front().begin) - ends.begin();
         i < origins.size(); ++i) {
      const int64_t start = i == 0 ? 0 : ends[i - 1];
      if (start >= rows.back().end) break;
      Ranges picked = Pick(origins[i].rows, Shift(Clip(rows, {start, ends[i]}), -start));
      if (!picked.empty()) lineage.origins.push_back({origins[i].fragment, std::move(picked)});
    }
  }
  return lineage;
}

// In a file of ours, stale stats would pass for true.
Status Draft::RenewStatsOfSources(const Round& round, table::NewFiles& files,
                                  const arrow::StopToken& stop) {
  const auto pairs = write::LinkedStats(snapshot_->schema());
  return task::ForEachTask(files.executor(), round.sources.size(), [&](size_t index) {
    return write::RenewStats(*snapshot_, pairs, {&files, stop}, fragments_[round.sources[index]])
        .status();
  });
}

Status Draft::Apply(const Round& round, table::NewFiles& files, int64_t memory_limit,
                    const Control& control) {
  if (round.sources.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(RenewStatsOfSources(round, files, control.stop));
  int64_t rows = 0;
  for (const Output& output : round.outputs) {
    for (const Origin& part : output.parts) rows += Count(part.rows);
  }
  const int64_t most = snapshot_->store().is_remote() ? kMostOutputsAtOnce : CoreCount();
  const int64_t at_once =
      std::clamp(memory_limit / kOutputMemory, int64_t{1}, std::min(kMostOutputsAtOnce, most));
  const int64_t memory = files.executor() ? memory_limit : memory_limit / at_once;
  ProgressMeter meter(control, rows);
  std::vector<Fragment> written(round.outputs.size());
  const auto write = [&](size_t index) {
    return WriteOutput(*snapshot_, fragments_, round.outputs[index], files, memory, meter,
                       control.stop)
        .Value(&written[index]);
  };
  ARROW_RETURN_NOT_OK(
      task::ForEachTask(files.executor(), written.size(), write, static_cast<int>(at_once)));

  std::multimap<size_t, size_t> outputs_at;
  for (size_t index = 0; index < written.size(); ++index) {
    outputs_at.emplace(round.outputs[index].anchor, index);
  }
  std::vector<Fragment> fragments;
  std::vector<Lineage> lineages;
  for (size_t position = 0; position < fragments_.size(); ++position) {
    for (auto [output, end] = outputs_at.equal_range(position); output != end; ++output) {
      fragments.push_back(std::move(written[output->second]));
      lineages.push_back(Trace(round.outputs[output->second]));
    }
    if (!std::ranges::binary_search(round.sources, position)) {
      fragments.push_back(std::move(fragments_[position]));
      lineages.push_back(lineages_[position]);
    } else if (lineages_[position].is_new) {
      ARROW_RETURN_NOT_OK(files.Discard(fragments_[position]));
    }
  }
  fragments_ = std::move(fragments);
  lineages_ = std::move(lineages);
  return Status::OK();
}

}  // namespace lance_nd::maintenance
