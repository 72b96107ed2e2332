// The commands that list, name, compare and restore versions.

#include <arrow/scalar.h>

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

std::string DescribeChange(const VersionInfo& info) {
  std::vector<std::string> parts;
  if (info.restored_version > 0) parts.push_back(fmt::format("to {}", info.restored_version));
  if (info.rows_added > 0) parts.push_back(fmt::format("+{}", info.rows_added));
  if (info.rows_removed > 0) parts.push_back(fmt::format("-{}", info.rows_removed));
  return Listed(std::move(parts));
}

std::string KeyText(const RowKey& key) { return key->is_valid ? key->ToString() : "(no key)"; }

std::string DescribeChange(const ChangedRow& row) {
  std::string text = KeyText(row.key) + ":";
  if (!row.variables.empty()) text += " " + Listed(row.variables);
  if (row.attributes.empty()) return text;
  return text + (row.variables.empty() ? "" : ";") + " attributes " + Listed(row.attributes);
}

}  // namespace

Status RunVersions(Arguments& args, Invocation& call) {
  args.Table();
  args.OnlyPrints();
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const auto versions, Versions(table));
  if (call.json) {
    return call.Answer(report::AsJson(versions), Counted(std::ssize(versions), "version"));
  }
  TextTable text({">Version", "<Time (UTC)", "<Operation", "<Change", ">Rows", "<Tags"});
  for (const VersionInfo& info : versions) {
    const bool is_known = info.operation != "damaged";
    text.Add({std::to_string(info.version),
              is_known ? FormatTime(info.timestamp).replace(10, 1, " ").substr(0, 19) : "",
              info.operation, DescribeChange(info), is_known ? std::to_string(info.rows) : "",
              Listed(info.tags)});
  }
  call.console.Print(text.Drain());
  return Status::OK();
}

Status RunRestore(Arguments& args, Invocation& call) {
  std::string version;
  args.Table();
  args.Value("VERSION", "", version, "A version, tag or time")->required();
  args.DryRun();
  ARROW_RETURN_NOT_OK(args.Parse());
  // Not through the latest version, which may be damaged.
  ARROW_ASSIGN_OR_RAISE(Table table, call.OpenAt(version));
  ARROW_ASSIGN_OR_RAISE(
      const auto result,
      Restore(table, table.version(), {call.console.Watch("Fragments"), call.dry_run}));
  return call.Answer(
      report::AsJson(result),
      fmt::format("Version {} {}restored as version {}, with {}", result.restored_version,
                  call.dry_run ? "would be " : "", result.version, Counted(result.rows, "row")));
}

Status RunTag(Arguments& args, Invocation& call) {
  std::optional<std::string> name, version;
  bool deletes = false;
  args.Table();
  args.Value("NAME", "", name, "Letters, digits, '.', '-' and '_'");
  args.Value("VERSION", "", version, "A version, tag or time (default: the latest)");
  args.Flag("--delete", deletes, "Delete the tag")->needs("NAME")->excludes("VERSION");
  args.OnlyPrints(/*unless=*/"NAME");
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Table table, call.OpenAt(version));
  std::string done;
  if (deletes) {
    ARROW_RETURN_NOT_OK(DeleteTag(table, *name));
    done = fmt::format("The tag {} is deleted", *name);
  } else if (name) {
    ARROW_RETURN_NOT_OK(CreateTag(table, *name, {call.stop}));
    done = fmt::format("Version {} is tagged {}", table.version(), *name);
  }
  const auto listed = Tags(table);
  if (!listed.ok() && name) {
    call.console.Log(Level::kWarning, fmt::format("{}, but the tags cannot be listed: {}", done,
                                                  listed.status().message()));
    std::map<std::string, uint64_t> known;
    if (!deletes) known[*name] = table.version();
    return call.Answer(report::AsJson(known), done);
  }
  ARROW_ASSIGN_OR_RAISE(const auto tags, listed);
  if (call.json || name) return call.Answer(report::AsJson(tags), done);
  TextTable text({"<Tag", ">Version"});
  for (const auto& [tag, tagged] : tags) text.Add({tag, std::to_string(tagged)});
  call.console.Print(tags.empty() ? "No tags\n" : text.Drain());
  return Status::OK();
}

Status RunDiff(Arguments& args, Invocation& call) {
  std::optional<std::string> first, second;
  DiffOptions options;
  args.Table();
  args.Value("FROM", "", first, "A version, tag or time")->required();
  args.Value("TO", "", second, "Another (default: the latest)");
  args.Value("--key", "KEY", options.key,
             "The attribute, variable or expression that identifies a row (default source_file)");
  args.OnlyPrints();
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Table from, call.OpenAt(first));
  ARROW_ASSIGN_OR_RAISE(const Table to, call.OpenAt(second));
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Diff(from, to, {options.key, call.console.Watch("Rows")}));
  for (const RowKey& key : result.added) call.Add("+ " + KeyText(key));
  for (const RowKey& key : result.removed) call.Add("- " + KeyText(key));
  for (const ChangedRow& row : result.changed) call.Add("~ " + DescribeChange(row));
  for (const RowKey& key : result.moved) call.Add("> " + KeyText(key));
  return call.Answer(
      report::AsJson(from, to, result),
      fmt::format("From version {} to {}: {} added, {} removed, {} changed{}", from.version(),
                  to.version(), Counted(std::ssize(result.added), "row"), result.removed.size(),
                  result.changed.size(),
                  result.moved.empty() ? "" : fmt::format(", {} moved", result.moved.size())));
}

}  // namespace lance_nd::cli
