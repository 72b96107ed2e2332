// The commands that remove rows, rewrite them or free space.

#include "base/wording.h"
#include "cli/commands.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

std::string Summarize(const PurgeResult& result, std::string_view tense) {
  std::string text =
      fmt::format("{} {} deleted from the latest version, {} removed for good, {} freed",
                  Counted(result.rows_deleted, "row"), tense,
                  Counted(result.old_versions, "version"), FormatSize(result.bytes_removed));
  if (result.indices_dropped.empty()) return text;
  return fmt::format("{}; Lance's indices {} dropped, to be built again: {}", text, tense,
                     Escape(Listed(result.indices_dropped)));
}

std::string DescribePlan(const PurgeResult& plan) {
  std::string text = Summarize(plan, "would be") + "\nVersions: " + Listed(plan.removed_versions);
  if (!plan.source_files.empty()) text += "\nSource files: " + Escape(Listed(plan.source_files));
  return text;
}

}  // namespace

Status RunDelete(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const auto result, Delete(table, arguments.predicate,
                                                  {call.console.Watch("Rows"), arguments.dry_run,
                                                   arguments.dry_run || arguments.json}));
  if (arguments.dry_run) {
    for (const std::string& file : result.source_files) call.Add("- " + file);
  }
  return call.Answer(report::AsJson(result),
                     fmt::format("{}; {}", call.Done(result.rows_deleted, "row", "deleted"),
                                 call.VersionNow(result.version, result.rows_deleted > 0)));
}

Status RunCompact(const Invocation& call) {
  CompactOptions options = call.arguments.compact;
  options.control = call.console.Watch("Rows");
  options.executor = call.executor;
  options.dry_run = call.arguments.dry_run;
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  const uint64_t before = table.version();
  ARROW_ASSIGN_OR_RAISE(const auto result, Compact(table, options));
  const bool is_new = result.fragments_removed > 0;
  if (is_new && options.dry_run) call.Add("Fragments: " + Listed(result.replaced));
  std::string done =
      is_new
          ? fmt::format("{} as {}{}", call.Done(result.fragments_removed, "fragment", "rewritten"),
                        options.dry_run ? "about " : "", result.fragments_added)
          : "Nothing to compact";
  if (result.rows_unindexed > 0) {
    done += fmt::format("; {} left unindexed until Lance's optimize_indices",
                        Counted(result.rows_unindexed, "row"));
  }
  return call.Answer(report::AsJson(result),
                     done + "; " + call.VersionNow(result.version, result.version > before));
}

Status RunAddStats(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  ARROW_RETURN_NOT_OK(AddStats(table, call.arguments.scan.stop));
  return call.Answer(report::AsJson("version", static_cast<int64_t>(table.version())),
                     fmt::format("Version {} has stats", table.version()));
}

Status RunCleanup(const Invocation& call) {
  CleanupOptions options = call.arguments.cleanup;
  options.control = call.console.Watch("Versions");
  options.dry_run = call.arguments.dry_run;
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const auto result, CleanupOldVersions(table, options));
  std::string line =
      fmt::format("{}, {} freed", call.Done(result.old_versions, "old version", "removed"),
                  FormatSize(result.bytes_removed));
  if (options.dry_run) line += fmt::format(" ({})", Counted(result.bytes_removed, "byte"));
  if (!result.held_versions.empty()) {
    line += "; kept for a tag, pin or branch: " + Listed(result.held_versions);
  }
  return call.Answer(report::AsJson(result), line);
}

Status RunPurge(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  PurgeOptions options{call.console.Watch("Versions"), arguments.dry_run};
  if (!arguments.is_confirmed) {
    options.confirm = [&](const PurgeResult& plan) {
      return call.console.Confirm(DescribePlan(plan) + "\nThis cannot be undone. Purge?");
    };
  }
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  const auto result = Purge(table, arguments.predicate, options);
  if (result.status().IsCancelled()) {
    ARROW_RETURN_NOT_OK(arguments.scan.stop.Poll());
    return InvalidArgument("not confirmed, so nothing has changed; answer 'yes', or give --yes");
  }
  ARROW_RETURN_NOT_OK(result);
  if (!result->unchecked_files.empty()) {
    call.console.Log(Level::kWarning,
                     "these files are in no version and may be a running writer's, so they were "
                     "neither read nor removed: " +
                         Listed(result->unchecked_files));
  }
  if (result->old_versions == 0) {
    return call.Answer(report::AsJson(*result), "No version holds a matching row");
  }
  if (!arguments.dry_run) {
    return call.Answer(report::AsJson(*result),
                       fmt::format("{}; checked that no version holds a matching row; version {}",
                                   Summarize(*result, "now"), result->version));
  }
  for (const std::string& file : result->source_files) call.Add("- " + file);
  call.Add("Versions: " + Listed(result->removed_versions));
  return call.Answer(report::AsJson(*result),
                     Summarize(*result, "would be") + "; " + call.VersionNow(0, true));
}

}  // namespace lance_nd::cli
