// The commands that correct rows.

#include <fmt/ranges.h>

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/edits.h"

namespace lance_nd::cli {
namespace {

void DeclareEdit(Arguments& args) {
  args.Change();
  args.Scheduler();
}

EditOptions OptionsOf(const Invocation& call) {
  return {call.console.Watch("Rows"), call.dry_run, call.note, call.executor};
}

std::string Spell(const UpdateSample& sample) {
  const std::string index =
      sample.index.empty() ? "" : fmt::format("[{}]", fmt::join(sample.index, ", "));
  return fmt::format("~ {}: {}{}: {} -> {}", sample.row, sample.target, index,
                     sample.before.value_or("(missing)"), sample.after.value_or("(missing)"));
}

Status AnswerEdit(const Invocation& call, const EditResult& result, std::string line) {
  if (call.dry_run) {
    for (const UpdateSample& sample : result.samples) call.Add(Spell(sample));
  }
  if (result.rule > 0) line += call.RuleMade(result.rule);
  return call.Answer(
      report::AsJson(result),
      line + "; " + call.VersionNow(result.version, result.rows_updated > 0 || result.rule > 0));
}

}  // namespace

Status RunUpdate(Arguments& args, Invocation& call) {
  std::vector<std::string> set;
  UpdateOptions options;
  args.Table();
  args.Text("--set", "'TARGET = EXPRESSION'",
            "A variable, VARIABLE.attrs.NAME or __global_attrs__.NAME; may be repeated",
            [&](const std::string& text) { set.push_back(text); })
      ->trigger_on_parse()
      ->required();
  args.Value("--filter", "PREDICATE", options.filter, "Only the rows for which this is true");
  args.Value("--where", "CONDITION", options.where, "Only the points at which this is true");
  args.Flag("--standing", options.standing, "Also do this to every later file, on its way in");
  DeclareEdit(args);
  ARROW_RETURN_NOT_OK(args.Parse());
  static_cast<EditOptions&>(options) = OptionsOf(call);
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const EditResult result, Update(table, set, options));
  std::string line = call.Done(result.rows_updated, "row", "updated");
  if (result.points_updated > 0) line += ", at " + Counted(result.points_updated, "point");
  return AnswerEdit(call, result, line);
}

Status RunRename(Arguments& args, Invocation& call) {
  std::string name, new_name;
  args.Table();
  args.Value("OLD", "", name, "A variable, VARIABLE.attrs.NAME or __global_attrs__.NAME")
      ->required();
  args.Value("NEW", "", new_name, "Its new name, which other rows may have already")->required();
  DeclareEdit(args);
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const EditResult result, Rename(table, name, new_name, OptionsOf(call)));
  return AnswerEdit(call, result, call.Done(result.rows_updated, "row", "given the new name"));
}

Status RunDrop(Arguments& args, Invocation& call) {
  std::vector<std::string> names;
  args.Table();
  args.Value("NAME", "", names, "Variables, VARIABLE.attrs.NAME or __global_attrs__.NAME")
      ->required();
  DeclareEdit(args);
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const EditResult result, Drop(table, names, OptionsOf(call)));
  return AnswerEdit(call, result, call.Done(result.rows_updated, "row", "changed"));
}

Status RunRules(Arguments& args, Invocation& call) {
  std::optional<int64_t> deleted;
  args.TableAtVersion();
  args.Value("--delete", "ID", deleted, "Delete this rule; rows stay as it has made them")
      ->excludes("--at");
  args.Change();
  args.OnlyPrints("--delete");
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  if (deleted) {
    ARROW_ASSIGN_OR_RAISE(const EditResult result, DeleteRule(table, *deleted, OptionsOf(call)));
    return call.Answer(report::AsJson(result), call.Done(1, "rule", "deleted") + "; " +
                                                   call.VersionNow(result.version, true));
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<RuleInfo> rules, Rules(table));
  ARROW_RETURN_NOT_OK(
      call.Answer(report::AsJson(rules), Counted(std::ssize(rules), "standing rule")));
  for (const RuleInfo& rule : rules) {
    call.Add(fmt::format("{}: {}", rule.id, rule.rule));
    if (!rule.message.empty() || !rule.author.empty())
      call.Add("   " + rule.message + (rule.author.empty() ? "" : " (" + rule.author + ")"));
  }
  return Status::OK();
}

}  // namespace lance_nd::cli
