#include "cli/commands.h"

#include <map>

#include <fmt/ranges.h>

#include "base/wording.h"
#include "cli/scheduler.h"

namespace lance_nd::cli {

Result<Table> Invocation::Open() const {
  return arguments.at ? Table::Open(arguments.table, *arguments.at, arguments.storage)
                      : Table::Open(arguments.table, arguments.storage);
}

Status Invocation::Answer(const std::string& json, std::string_view line) const {
  if (arguments.json) {
    console.Print(json + "\n");
    console.Log(Level::kDebug, line);
  } else {
    console.Report(line);
  }
  return Status::OK();
}

void Invocation::Add(std::string_view line) const {
  if (!arguments.json) console.Report(line);
}

std::string Invocation::Done(int64_t count, std::string_view noun, std::string_view done) const {
  return fmt::format("{} {}{}", Counted(count, noun), arguments.dry_run ? "would be " : "", done);
}

std::string Invocation::VersionNow(uint64_t version, bool is_new) const {
  if (is_new && arguments.dry_run) return "dry run, nothing has changed";
  return fmt::format("{}version {}", is_new ? "" : "still ", version);
}

std::string Listed(std::vector<std::string> items) {
  if (items.size() > kListedAtMost) {
    items[kListedAtMost] =
        fmt::format("and {} more (--json lists all)", items.size() - kListedAtMost);
    items.resize(kListedAtMost + 1);
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string Listed(const std::vector<uint64_t>& numbers) {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const uint64_t number : numbers) items.push_back(std::to_string(number));
  return Listed(std::move(items));
}

std::string Describe(const std::vector<Sibling>& siblings) {
  std::vector<std::string> fields;
  fields.reserve(siblings.size());
  for (const Sibling& sibling : siblings) fields.push_back(sibling.field);
  return "Stored apart, because the type differs between rows or could not be decoded: " +
         Listed(fields);
}

Status RunCommand(const Arguments& arguments, Console& console) {
  const std::map<std::string_view, Status (*)(const Invocation&)> commands = {
      {"create", RunIngest},   {"append", RunIngest},   {"sync", RunSync},
      {"info", RunInfo},       {"count", RunCount},     {"scan", RunScan},
      {"query", RunQuery},     {"export", RunExport},   {"verify", RunVerify},
      {"delete", RunDelete},   {"compact", RunCompact}, {"add-stats", RunAddStats},
      {"cleanup", RunCleanup}, {"purge", RunPurge},     {"versions", RunVersions},
      {"restore", RunRestore}, {"tag", RunTag},         {"diff", RunDiff}};
  Invocation call{arguments, console};
  if (!arguments.scheduler.empty()) {
    ARROW_ASSIGN_OR_RAISE(
        call.executor, ConnectToScheduler(arguments.scheduler, arguments.table, arguments.storage,
                                          arguments.scan.stop));
  }
  return commands.at(arguments.command)(call);
}

}  // namespace lance_nd::cli
