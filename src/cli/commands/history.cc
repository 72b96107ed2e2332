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

// Where nobody has given a message or an author, the table has no columns for them.
class NotedTable {
 public:
  explicit NotedTable(std::vector<std::string> headings) : headings_(std::move(headings)) {}

  void Add(std::vector<std::string> cells, const CommitNote& note) {
    rows_.emplace_back(std::move(cells), note);
    has_notes_ |= note != CommitNote();
  }

  std::string Text() && {
    if (has_notes_) headings_.insert(headings_.end(), {"<Author", "<Message"});
    TextTable text(std::move(headings_));
    for (auto& [cells, note] : rows_) {
      if (has_notes_) cells.insert(cells.end(), {note.author, note.message});
      text.Add(std::move(cells));
    }
    return text.Drain();
  }

 private:
  std::vector<std::string> headings_;
  std::vector<std::pair<std::vector<std::string>, CommitNote>> rows_;
  bool has_notes_ = false;
};

using TagsByName = std::map<std::string, TagInfo>;

std::string TagsAsJson(const TagsByName& tags, bool with_details) {
  if (with_details) return report::AsJson(tags);
  std::map<std::string, uint64_t> versions;
  for (const auto& [name, tag] : tags) versions[name] = tag.version;
  return report::AsJson(versions);
}

std::string TagsAsText(const TagsByName& tags) {
  if (tags.empty()) return "No tags\n";
  NotedTable text({"<Tag", ">Version"});
  for (const auto& [name, tag] : tags)
    text.Add({name, std::to_string(tag.version)}, {tag.message, tag.author});
  return std::move(text).Text();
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
  NotedTable text({">Version", "<Time (UTC)", "<Operation", "<Change", ">Rows", "<Tags"});
  for (const VersionInfo& info : versions) {
    const bool is_known = info.operation != "damaged";
    text.Add({std::to_string(info.version),
              is_known ? FormatTime(info.timestamp).replace(10, 1, " ").substr(0, 19) : "",
              info.operation, DescribeChange(info), is_known ? std::to_string(info.rows) : "",
              Listed(info.tags)},
             {info.message, info.author});
  }
  call.console.Print(std::move(text).Text());
  return Status::OK();
}

Status RunRestore(Arguments& args, Invocation& call) {
  std::string version;
  args.Table();
  args.Value("VERSION", "", version, "A version, tag or time")->required();
  args.Change();
  ARROW_RETURN_NOT_OK(args.Parse());
  // Not through the latest version, which may be damaged.
  ARROW_ASSIGN_OR_RAISE(Table table, call.OpenAt(version));
  ARROW_ASSIGN_OR_RAISE(
      const auto result,
      Restore(table, table.version(), {call.console.Watch("Fragments"), call.dry_run, call.note}));
  return call.Answer(
      report::AsJson(result),
      fmt::format("Version {} {}restored as version {}, with {}", result.restored_version,
                  call.dry_run ? "would be " : "", result.version, Counted(result.rows, "row")));
}

Status RunTag(Arguments& args, Invocation& call) {
  std::optional<std::string> name, version;
  bool deletes = false;
  bool with_details = false;
  args.Table();
  args.Value("NAME", "", name, "Letters, digits, '.', '-' and '_'");
  args.Value("VERSION", "", version, "A version, tag or time (default: the latest)");
  args.Flag("--delete", deletes, "Delete the tag")->needs("NAME")->excludes("VERSION");
  args.Flag("--details", with_details, "With --json, give each tag's message and author too");
  args.Change();
  args.OnlyPrints(/*unless=*/"NAME");
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Table table, call.OpenAt(version));
  if (!name) {
    ARROW_ASSIGN_OR_RAISE(const auto tags, TagDetails(table));
    if (call.json) return call.Answer(TagsAsJson(tags, with_details), "");
    call.console.Print(TagsAsText(tags));
    return Status::OK();
  }
  const TagOptions options{call.dry_run, call.note};
  ARROW_RETURN_NOT_OK(deletes ? DeleteTag(table, *name, options)
                              : CreateTag(table, *name, {call.stop}, options));
  const std::string_view tense = call.dry_run ? "would be" : "is";
  const std::string done =
      deletes ? fmt::format("The tag {} {} deleted", *name, tense)
              : fmt::format("Version {} {} tagged {}", table.version(), tense, *name);
  const auto listed = TagDetails(table);
  if (!listed.ok()) {
    call.console.Log(Level::kWarning, fmt::format("{}, but the tags cannot be listed: {}", done,
                                                  listed.status().message()));
  }
  TagsByName tags = listed.ok() ? *listed : TagsByName();
  tags.insert({*name, {table.version(), call.note.message, call.note.author}});
  if (deletes) tags.erase(*name);
  return call.Answer(TagsAsJson(tags, with_details), done);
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
