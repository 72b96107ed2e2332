// The commands that remove rows.

#include "base/wording.h"
#include "cli/commands/commands.h"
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

std::vector<std::string> KeptTextLines(const PurgeResult& result) {
  if (result.messages.empty() && result.rules.empty()) return {};
  std::vector<std::string> lines = {"These texts stay. Check that none quotes what is purged:"};
  for (const std::string& rule : result.rules) lines.push_back("  Rule: " + rule);
  for (const KeptMessage& kept : result.messages) {
    lines.push_back(kept.tag.empty() ? fmt::format("  Version {}: {}", kept.version, kept.message)
                                     : fmt::format("  Tag {}: {}", kept.tag, kept.message));
  }
  return lines;
}

std::string DescribePlan(const PurgeResult& plan) {
  std::string text = Summarize(plan, "would be") + "\nVersions: " + Listed(plan.removed_versions);
  if (!plan.source_files.empty()) text += "\nSource files: " + Escape(Listed(plan.source_files));
  for (const std::string& line : KeptTextLines(plan)) text += "\n" + Escape(line);
  return text;
}

void DeclarePredicate(Arguments& args, std::string& predicate) {
  args.Table();
  args.Value("PREDICATE", "", predicate, "SQL; a row for which it is null stays")->required();
  args.Change();
}

}  // namespace

Status RunDelete(Arguments& args, Invocation& call) {
  std::string predicate;
  bool standing = false;
  DeclarePredicate(args, predicate);
  args.Flag("--standing", standing, "Also keep away every later file for which it is true");
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  const uint64_t before = table.version();
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Delete(table, predicate,
                               {call.console.Watch("Rows"), call.dry_run, call.dry_run || call.json,
                                call.note, standing}));
  if (call.dry_run) {
    for (const std::string& file : result.source_files) call.Add("- " + file);
  }
  return call.Answer(report::AsJson(result),
                     fmt::format("{}{}; {}", call.Done(result.rows_deleted, "row", "deleted"),
                                 standing ? call.RuleMade(result.rule) : "",
                                 call.VersionNow(result.version, result.version != before)));
}

Status RunPurge(Arguments& args, Invocation& call) {
  std::string predicate;
  bool is_confirmed = false;
  DeclarePredicate(args, predicate);
  args.Flag("-y,--yes", is_confirmed, "Do not ask first");
  call.after_interruption = "run the purge again to finish it";
  ARROW_RETURN_NOT_OK(args.Parse());
  PurgeOptions options{call.console.Watch("Versions"), call.dry_run, {}, call.note};
  if (!is_confirmed) {
    options.confirm = [&](const PurgeResult& plan) {
      return call.console.Confirm(DescribePlan(plan) + "\nThis cannot be undone. Purge?");
    };
  }
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  const auto result = Purge(table, predicate, options);
  if (result.status().IsCancelled()) {
    ARROW_RETURN_NOT_OK(call.stop.Poll());
    return InvalidArgument("not confirmed, so nothing has changed; answer 'yes', or give --yes");
  }
  ARROW_RETURN_NOT_OK(result);
  if (!result->unchecked_files.empty()) {
    call.console.Log(Level::kWarning,
                     "these files are in no version and may be a running writer's, so they were "
                     "neither read nor removed: " +
                         Listed(result->unchecked_files));
  }
  for (const std::string& line : KeptTextLines(*result)) call.Add(line);
  if (result->old_versions == 0) {
    return call.Answer(report::AsJson(*result), "No version holds a matching row");
  }
  if (!call.dry_run) {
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
