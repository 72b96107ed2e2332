#include <algorithm>
#include <cmath>

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

constexpr int kTargetWidth = 20;

// The target lies at '|'. Deleted rows are drawn as 'x', and what goes past twice the target as
// '>'.
std::string DrawBar(const FragmentInfo& fragment, int64_t target) {
  const double width = std::ceil(kTargetWidth * static_cast<double>(fragment.bytes) /
                                 static_cast<double>(std::max<int64_t>(target, 1)));
  const auto drawn = static_cast<int64_t>(std::min(width, 2.0 * kTargetWidth));
  const int64_t rows = std::max<int64_t>(fragment.rows + fragment.deleted_rows, 1);
  const int64_t deleted = (drawn * fragment.deleted_rows + rows / 2) / rows;
  std::string bar = std::string(drawn - deleted, '#') + std::string(deleted, 'x');
  bar.resize(std::max<size_t>(bar.size(), kTargetWidth), '.');
  return bar.insert(kTargetWidth, "|") + (width > 2 * kTargetWidth ? ">" : "");
}

void PrintFragments(const TableInfo& info, int64_t target, Console& console) {
  TextTable text({">Fragment", ">Rows", ">Deleted", ">Size",
                  fmt::format("<{:>{}}|", "Target " + FormatSize(target), kTargetWidth), "<"});
  // Where not all fit, those that need work come first.
  std::vector<FragmentInfo> shown = info.fragments;
  if (shown.size() > kListedAtMost) {
    std::ranges::stable_partition(shown, &FragmentInfo::needs_compaction);
    shown.resize(kListedAtMost);
    std::ranges::sort(shown, {}, &FragmentInfo::id);
  }
  for (const FragmentInfo& fragment : shown) {
    text.Add({std::to_string(fragment.id), std::to_string(fragment.rows),
              std::to_string(fragment.deleted_rows), FormatSize(fragment.bytes),
              DrawBar(fragment, target), fragment.needs_compaction ? "to compact" : ""});
  }
  if (!shown.empty()) console.Print("\n" + text.Drain());
  if (shown.size() < info.fragments.size()) {
    console.Print(
        fmt::format("and {} more (--json lists all)\n", info.fragments.size() - shown.size()));
  }
}

void PrintSummary(const Table& table, const TableInfo& info, Console& console) {
  TextTable summary({"<Table", "<" + table.uri()});
  summary.Add({"Version", fmt::format("{}, of {}Z", info.version,
                                      FormatTime(table.timestamp()).substr(0, 19))});
  summary.Add({"Rows", std::to_string(info.rows)});
  summary.Add({"Size", fmt::format("{} in {}", FormatSize(info.bytes),
                                   Counted(table.num_fragments(), "fragment"))});
  std::string reclaimable = FormatSize(info.reclaimable_bytes) + " in old versions";
  if (info.deleted_bytes > 0) {
    reclaimable += fmt::format(", and about {} in deleted rows", FormatSize(info.deleted_bytes));
  }
  summary.Add({"Reclaimable", reclaimable});
  summary.Add({"Values", fmt::format("{}, {} stats", table.is_raw() ? "raw" : "CF-decoded",
                                     table.has_stats() ? "with" : "without")});
  if (!info.sort_by.empty()) summary.Add({"Sorted by", Listed(info.sort_by)});
  if (!info.order_by.empty()) summary.Add({"Ordered by", Listed(info.order_by)});
  summary.Add({"Variables", fmt::format("{}: {}", info.variables.size(), Listed(info.variables))});
  console.Print(summary.Drain());
  if (!info.siblings.empty()) console.Print("\n" + Escape(Describe(info.siblings)) + "\n");
}

}  // namespace

Status RunInfo(Arguments& args, Invocation& call) {
  int64_t target_bytes = kTablesFragmentBytes;
  args.TableAtVersion();
  args.TargetSize(target_bytes);
  args.OnlyPrints();
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const TableInfo info, Info(table, target_bytes));
  if (call.json) return call.Answer(report::AsJson(table, info), Counted(info.rows, "row"));
  PrintSummary(table, info, call.console);
  PrintFragments(info, info.target_fragment_bytes, call.console);
  call.console.Print(info.advice.empty() ? "\nNo maintenance is needed.\n" : "\nNext:\n");
  for (const auto& [command, reason] : info.advice) {
    call.console.Print(fmt::format("  {}  # {}\n", Escape(command), reason));
  }
  return Status::OK();
}

}  // namespace lance_nd::cli
