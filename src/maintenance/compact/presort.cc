#include "maintenance/compact/presort.h"

#include <algorithm>
#include <map>
#include <set>

#include "maintenance/compact/fragment_output.h"
#include "maintenance/compact/output_writer.h"

namespace lance_nd::maintenance {
namespace {

constexpr int64_t kMostPassesOverSources = 8;

// For each source, the first source of its run. Only neighbours join, so that rows with equal keys
// keep their order.
std::map<size_t, size_t> CutIntoRuns(const Round& round, std::span<const table::Fragment> fragments,
                                     int64_t memory_limit) {
  // Reordering a run decodes it once for each window of rows that fits in memory.
  const int64_t most_bytes = std::min<int64_t>(64 << 20, 16 * BufferBudget(memory_limit));
  constexpr int64_t kMostRunRows = 1 << 20;
  std::map<size_t, size_t> runs;
  size_t first = 0;
  int64_t bytes = 0, rows = 0;
  for (const size_t source : round.sources) {
    int64_t own_bytes = 0;
    for (const table::DataFile& file : fragments[source].files)
      own_bytes += file.size > 0 ? file.size : most_bytes;
    bytes += own_bytes;
    rows += fragments[source].live_rows();
    if (!runs.contains(source - 1) || bytes > most_bytes || rows > kMostRunRows) {
      first = source;
      bytes = own_bytes;
      rows = fragments[source].live_rows();
    }
    runs[source] = first;
  }
  return runs;
}

// Whether the outputs would open each source many times, and far less often if they read runs.
bool RunsSaveOpenings(const Round& round, const std::map<size_t, size_t>& runs) {
  int64_t of_sources = 0, of_runs = 0;
  for (const Output& output : round.outputs) {
    std::set<size_t> own_sources, own_runs;
    for (const Origin& part : output.parts) {
      own_sources.insert(part.fragment);
      own_runs.insert(runs.at(part.fragment));
    }
    of_sources += std::ssize(own_sources);
    of_runs += std::ssize(own_runs);
  }
  return std::ssize(round.outputs) > kMostPassesOverSources &&
         of_sources - of_runs > kMostPassesOverSources * std::ssize(round.sources);
}

}  // namespace

std::optional<Round> PlanPresort(const Round& round, std::span<const table::Fragment> fragments,
                                 int64_t memory_limit) {
  const std::map<size_t, size_t> runs = CutIntoRuns(round, fragments, memory_limit);
  const auto is_scattered = [&](const Output& output) { return IsScattered(output, fragments); };
  if (std::ranges::count_if(round.outputs, is_scattered) <= kMostPassesOverSources &&
      !RunsSaveOpenings(round, runs)) {
    return std::nullopt;
  }
  std::map<size_t, Output> by_run;
  for (const Output& output : round.outputs) {
    for (const Origin& part : output.parts) {
      const size_t run = runs.at(part.fragment);
      by_run.try_emplace(run, run).first->second.parts.push_back(part);
    }
  }
  Round presort{round.sources};
  presort.outputs.reserve(by_run.size());
  for (auto& [run, output] : by_run) presort.outputs.push_back(std::move(output));
  return presort;
}

}  // namespace lance_nd::maintenance
