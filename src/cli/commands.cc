#include "cli/commands.h"

#include <map>

#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/json.h"
#include "cli/scan_output.h"
#include "cli/units.h"

namespace lance_nd::cli {
namespace {

constexpr size_t kListedAtMost = 20;

struct Invocation {
  const Arguments& arguments;
  Console& console;

  // The same result, for programs and for people.
  Status Answer(const Json& json, std::string_view line) const {
    if (arguments.json) {
      console.Print(Dump(json) + "\n");
      console.Log(Level::kDebug, line);
    } else {
      console.Report(line);
    }
    return Status::OK();
  }
};

Json ToJson(const std::vector<Sibling>& siblings) {
  Json list = Json::array();
  for (const Sibling& sibling : siblings)
    list.push_back({{"name", sibling.name}, {"field", sibling.field}});
  return list;
}

std::string Listed(std::vector<std::string> items) {
  if (items.size() > kListedAtMost) {
    items[kListedAtMost] =
        fmt::format("and {} more (--json lists all)", items.size() - kListedAtMost);
    items.resize(kListedAtMost + 1);
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string Describe(const std::vector<Sibling>& siblings) {
  std::vector<std::string> fields;
  fields.reserve(siblings.size());
  for (const Sibling& sibling : siblings) fields.push_back(sibling.field);
  return "Stored apart, because the type differs between rows or could not be decoded: " +
         Listed(fields);
}

Status RunIngest(const Invocation& call) {
  Console& console = call.console;
  IngestOptions options = call.arguments.ingest;
  options.control = console.Watch("Files");
  options.on_warning = [&](const std::string& message) { console.Log(Level::kWarning, message); };
  options.on_file = [&](const std::string& path, const Status& outcome) {
    if (outcome.ok()) return console.Log(Level::kDebug, "read " + path);
    console.Log(Level::kWarning, "skipped " + outcome.message());
  };
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Ingest(call.arguments.files, call.arguments.table, options));
  Json skipped = Json::array();
  for (const auto& [path, reason] : result.skipped) {
    skipped.push_back({{"file", EscapeInvalidUtf8(path)}, {"reason", reason}});
  }
  ARROW_RETURN_NOT_OK(call.Answer(
      {{"version", result.version},
       {"files_written", result.files_written},
       {"files_skipped", result.skipped.size()},
       {"skipped", skipped},
       {"siblings", ToJson(result.siblings)}},
      fmt::format("{} written, {} skipped; version {}", Counted(result.files_written, "file"),
                  Counted(std::ssize(result.skipped), "file"), result.version)));
  if (call.arguments.json) return Status::OK();
  for (const SkippedFile& file : result.skipped) console.Report("Skipped " + file.path);
  if (!result.siblings.empty()) console.Report(Describe(result.siblings));
  return Status::OK();
}

void PrintInfo(const Table& table, const TableInfo& info, Console& console) {
  TextTable summary({"<Table", "<" + table.uri()});
  summary.Add({"Version", fmt::format("{}, of {}Z", info.version,
                                      FormatTime(table.timestamp()).substr(0, 19))});
  summary.Add({"Rows", std::to_string(info.rows)});
  summary.Add({"Size", fmt::format("{} in {}", FormatSize(info.bytes),
                                   Counted(table.num_fragments(), "fragment"))});
  summary.Add(
      {"Reclaimable", FormatSize(info.reclaimable_bytes) + ", by a cleanup of all old versions"});
  summary.Add({"Values", fmt::format("{}, {} stats", table.is_raw() ? "raw" : "CF-decoded",
                                     table.has_stats() ? "with" : "without")});
  summary.Add({"Variables", fmt::format("{}: {}", info.variables.size(), Listed(info.variables))});
  console.Print(summary.Drain());
  if (!info.siblings.empty()) console.Print("\n" + Printable(Describe(info.siblings)) + "\n");
  TextTable fragments({">Fragment", ">Rows", ">Deleted", ">Size"});
  for (const FragmentInfo& fragment : info.fragments) {
    if (fragments.size() > kListedAtMost) break;
    fragments.Add({std::to_string(fragment.id), std::to_string(fragment.rows),
                   std::to_string(fragment.deleted_rows), FormatSize(fragment.bytes)});
  }
  if (!info.fragments.empty()) console.Print("\n" + fragments.Drain());
  if (info.fragments.size() > kListedAtMost) {
    console.Print(
        fmt::format("and {} more (--json lists all)\n", info.fragments.size() - kListedAtMost));
  }
}

Status RunInfo(const Invocation& call, Table& table) {
  ARROW_ASSIGN_OR_RAISE(const TableInfo info, Info(table));
  if (!call.arguments.json) {
    PrintInfo(table, info, call.console);
    return Status::OK();
  }
  Json fragments = Json::array();
  for (const auto& [id, rows, deleted_rows, bytes] : info.fragments) {
    fragments.push_back(
        {{"id", id}, {"rows", rows}, {"deleted_rows", deleted_rows}, {"bytes", bytes}});
  }
  return call.Answer({{"version", info.version},
                      {"timestamp", FormatTime(table.timestamp())},
                      {"rows", info.rows},
                      {"variables", info.variables},
                      {"siblings", ToJson(info.siblings)},
                      {"fragments", fragments},
                      {"bytes", info.bytes},
                      {"reclaimable_bytes", info.reclaimable_bytes},
                      {"stats", table.has_stats()},
                      {"raw", table.is_raw()}},
                     Counted(info.rows, "row"));
}

Status RunCount(const Invocation& call, Table& table) {
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(table, call.arguments.scan));
  return call.Answer({{"rows", rows}}, std::to_string(rows));
}

Status RunScan(const Invocation& call, Table& table) {
  ScanOptions options = call.arguments.scan;
  options.values = call.arguments.with_values;
  ARROW_ASSIGN_OR_RAISE(Scanner scanner, Scanner::Open(table, options));
  return PrintRows(scanner, call.arguments, call.console);
}

Status RunQuery(const Invocation& call, Table& table) {
  const Arguments& arguments = call.arguments;
  ARROW_ASSIGN_OR_RAISE(const auto points,
                        Query(table, {arguments.scan, arguments.select, arguments.where}));
  if (arguments.output.empty()) return PrintPoints(*points, arguments, call.console);
  ARROW_ASSIGN_OR_RAISE(const int64_t count, SavePoints(*points, arguments.output));
  return call.Answer({{"rows", count}},
                     fmt::format("{} written to {}", Counted(count, "point"), arguments.output));
}

Status RunAddStats(const Invocation& call, Table& table) {
  ARROW_RETURN_NOT_OK(AddStats(table, call.arguments.scan.stop));
  return call.Answer({{"version", table.version()}},
                     fmt::format("Version {} has stats", table.version()));
}

Status RunExport(const Invocation& call, Table& table) {
  const Arguments& arguments = call.arguments;
  const ExportOptions options{arguments.scan.filter, arguments.scan.project, arguments.ingest.jobs,
                              call.console.Watch("Files")};
  ARROW_ASSIGN_OR_RAISE(const int64_t files, Export(table, arguments.folder, options));
  return call.Answer({{"files_written", files}},
                     fmt::format("{} written to {}", Counted(files, "file"), arguments.folder));
}

Status RunDelete(const Invocation& call, Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Delete(table, call.arguments.predicate, {call.console.Watch("Rows")}));
  return call.Answer({{"version", result.version}, {"rows_deleted", result.rows_deleted}},
                     fmt::format("{} deleted; {}version {}", Counted(result.rows_deleted, "row"),
                                 result.rows_deleted == 0 ? "still " : "", result.version));
}

Status RunCompact(const Invocation& call, Table& table) {
  CompactOptions options = call.arguments.compact;
  options.control = call.console.Watch("Rows");
  ARROW_ASSIGN_OR_RAISE(const auto result, Compact(table, options));
  return call.Answer({{"version", result.version},
                      {"fragments_removed", result.fragments_removed},
                      {"fragments_added", result.fragments_added},
                      {"files_removed", result.files_removed},
                      {"files_added", result.files_added}},
                     result.fragments_removed == 0
                         ? fmt::format("Nothing to compact; still version {}", result.version)
                         : fmt::format("{} rewritten as {}; version {}",
                                       Counted(result.fragments_removed, "fragment"),
                                       result.fragments_added, result.version));
}

Status RunCleanup(const Invocation& call, Table& table) {
  CleanupOptions options = call.arguments.cleanup;
  options.control = call.console.Watch("Versions");
  ARROW_ASSIGN_OR_RAISE(const auto result, CleanupOldVersions(table, options));
  std::string line =
      fmt::format("{} removed, {} freed", Counted(result.old_versions, "old version"),
                  FormatSize(result.bytes_removed));
  if (!result.held_versions.empty()) {
    line += fmt::format("; kept as tagged or pinned: {}", fmt::join(result.held_versions, ", "));
  }
  return call.Answer({{"old_versions", result.old_versions},
                      {"bytes_removed", result.bytes_removed},
                      {"held_versions", result.held_versions}},
                     line);
}

Status RunVersions(const Invocation& call, Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto versions, Versions(table));
  Json list = Json::array();
  TextTable text({">Version", "<Time (UTC)", "<Operation", ">Rows", "<Tags"});
  for (const auto& [version, timestamp, operation, rows, tags] : versions) {
    std::string time = FormatTime(timestamp);
    list.push_back({{"version", version},
                    {"timestamp", time},
                    {"operation", operation},
                    {"rows", rows},
                    {"tags", tags}});
    text.Add({std::to_string(version), time.replace(10, 1, " ").substr(0, 19), operation,
              std::to_string(rows), Listed(tags)});
  }
  call.console.Print(call.arguments.json ? Dump(list) + "\n" : text.Drain());
  return Status::OK();
}

Status RunRestore(const Invocation& call, Table& table) {
  ARROW_ASSIGN_OR_RAISE(const Table source,
                        Checkout(table, ParseVersionRef(call.arguments.version)));
  ARROW_ASSIGN_OR_RAISE(const uint64_t version,
                        Restore(table, source.version(), {call.console.Watch("Fragments")}));
  return call.Answer(
      {{"version", version}, {"restored_version", source.version()}, {"rows", table.num_rows()}},
      fmt::format("Version {} restored as version {}, with {}", source.version(), version,
                  Counted(table.num_rows(), "row")));
}

}  // namespace

Status RunCommand(const Arguments& arguments, Console& console) {
  const Invocation call{arguments, console};
  if (arguments.command == "create" || arguments.command == "append") return RunIngest(call);
  const std::map<std::string_view, Status (*)(const Invocation&, Table&)> commands = {
      {"query", RunQuery},       {"add-stats", RunAddStats}, {"info", RunInfo},
      {"count", RunCount},       {"scan", RunScan},          {"export", RunExport},
      {"delete", RunDelete},     {"compact", RunCompact},    {"cleanup", RunCleanup},
      {"versions", RunVersions}, {"restore", RunRestore}};
  ARROW_ASSIGN_OR_RAISE(Table table,
                        arguments.at ? Table::Open(arguments.table, ParseVersionRef(*arguments.at))
                                     : Table::Open(arguments.table));
  return commands.at(arguments.command)(call, table);
}

}  // namespace lance_nd::cli
