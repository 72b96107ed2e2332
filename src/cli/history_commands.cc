// The commands that list, name, compare and restore versions.

#include <arrow/scalar.h>

#include "base/wording.h"
#include "cli/commands.h"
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

Result<Table> OpenAt(const Invocation& call, const std::optional<std::string>& version) {
  const Arguments& arguments = call.arguments;
  return version ? Table::Open(arguments.table, *version, arguments.storage) : call.Open();
}

}  // namespace

Status RunVersions(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const auto versions, Versions(table));
  if (call.arguments.json) {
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

Status RunRestore(const Invocation& call) {
  const bool dry_run = call.arguments.dry_run;
  // Not through the latest version, which may be damaged.
  ARROW_ASSIGN_OR_RAISE(Table table, OpenAt(call, call.arguments.version));
  ARROW_ASSIGN_OR_RAISE(const auto result, Restore(table, table.version(),
                                                   {call.console.Watch("Fragments"), dry_run}));
  return call.Answer(
      report::AsJson(result),
      fmt::format("Version {} {}restored as version {}, with {}", result.restored_version,
                  dry_run ? "would be " : "", result.version, Counted(result.rows, "row")));
}

Status RunTag(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  ARROW_ASSIGN_OR_RAISE(const Table table, OpenAt(call, arguments.version));
  std::string done;
  if (arguments.deletes_tag) {
    ARROW_RETURN_NOT_OK(DeleteTag(table, *arguments.tag));
    done = fmt::format("The tag {} is deleted", *arguments.tag);
  } else if (arguments.tag) {
    ARROW_RETURN_NOT_OK(CreateTag(table, *arguments.tag, {arguments.scan.stop}));
    done = fmt::format("Version {} is tagged {}", table.version(), *arguments.tag);
  }
  const auto listed = Tags(table);
  if (!listed.ok() && arguments.tag) {
    call.console.Log(Level::kWarning, fmt::format("{}, but the tags cannot be listed: {}", done,
                                                  listed.status().message()));
    std::map<std::string, uint64_t> known;
    if (!arguments.deletes_tag) known[*arguments.tag] = table.version();
    return call.Answer(report::AsJson(known), done);
  }
  ARROW_ASSIGN_OR_RAISE(const auto tags, listed);
  if (arguments.json || arguments.tag) return call.Answer(report::AsJson(tags), done);
  TextTable text({"<Tag", ">Version"});
  for (const auto& [name, version] : tags) text.Add({name, std::to_string(version)});
  call.console.Print(tags.empty() ? "No tags\n" : text.Drain());
  return Status::OK();
}

Status RunDiff(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const Table from, OpenAt(call, call.arguments.version));
  ARROW_ASSIGN_OR_RAISE(const Table to, call.Open());
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Diff(from, to, {call.arguments.key, call.console.Watch("Rows")}));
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
