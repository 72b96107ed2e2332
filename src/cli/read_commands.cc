// The commands that read a version's rows.

#include <algorithm>

#include "base/wording.h"
#include "cli/commands.h"
#include "cli/scan_output.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

struct Reading {
  Table table;
  std::optional<Pin> pin;
};

Result<Reading> OpenToRead(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  if (!call.arguments.pin) return Reading{std::move(table)};
  const PinOptions options{.stop = call.arguments.scan.stop};
  ARROW_ASSIGN_OR_RAISE(
      Pin pin, call.arguments.at ? Pin::Take(table, options) : Pin::TakeLatest(table, options));
  if (!pin.status().ok()) call.console.Log(Level::kWarning, pin.status().message());
  return Reading{std::move(table), std::move(pin)};
}

void AddProblem(const Invocation& call, const Problem& problem) {
  call.Add(problem.file);
  call.Add("  " + problem.message);
  if (!problem.versions.empty()) call.Add("  Versions: " + Listed(problem.versions));
  if (problem.rows == 0) return;
  call.Add(fmt::format("  {} affected{}{}", Counted(problem.rows, "row"),
                       problem.source_files.empty() ? "" : ": ", Listed(problem.source_files)));
}

void AddWaysOut(const Invocation& call, const VerifyResult& result) {
  if (result.repaired) {
    return call.Add(fmt::format("Version {} is sound, without {}; a sync brings them back",
                                result.version, Counted(result.rows_dropped, "damaged row")));
  }
  if (result.newest_sound_version == result.version) {
    return call.Add(fmt::format("Version {} itself is sound", result.version));
  }
  call.Add(result.newest_sound_version
               ? fmt::format("The newest sound version is {0}; 'restore TABLE {0}' goes back to it",
                             *result.newest_sound_version)
               : "No version is sound");
  const auto can_be_dropped = [&](const Problem& problem) {
    return !problem.file.starts_with("_versions/") &&
           std::ranges::count(problem.versions, result.version) > 0;
  };
  if (std::ranges::any_of(result.problems, can_be_dropped)) {
    call.Add("'verify --drop-damaged' drops just the damaged rows, and a sync brings them back");
  }
}

}  // namespace

Status RunCount(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const Reading reading, OpenToRead(call));
  const ScanOptions& scan = call.arguments.scan;
  ARROW_ASSIGN_OR_RAISE(const int64_t rows,
                        CountRows(reading.table, {scan.filter, scan.prune, scan.stop}));
  return call.Answer(report::AsJson("rows", rows), std::to_string(rows));
}

Status RunScan(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const Reading reading, OpenToRead(call));
  ScanOptions options = call.arguments.scan;
  options.values = call.arguments.with_values;
  ARROW_ASSIGN_OR_RAISE(Scanner scanner, Scanner::Open(reading.table, options));
  return PrintRows(scanner, call.arguments, call.console);
}

Status RunQuery(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  ARROW_ASSIGN_OR_RAISE(const Reading reading, OpenToRead(call));
  const QueryOptions options{arguments.select,     arguments.where,     arguments.scan.filter,
                             arguments.scan.prune, arguments.scan.stop, arguments.scan.order_by};
  ARROW_ASSIGN_OR_RAISE(const auto points, Query(reading.table, options));
  if (arguments.output.empty()) return PrintPoints(*points, arguments, call.console);
  ARROW_ASSIGN_OR_RAISE(const int64_t count, SavePoints(*points, arguments.output));
  return call.Answer(report::AsJson("rows", count),
                     fmt::format("{} written to {}", Counted(count, "point"), arguments.output));
}

Status RunExport(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  const ExportOptions options{arguments.scan.filter,       arguments.scan.project,
                              arguments.ingest.jobs,       call.console.Watch("Files"),
                              arguments.storage,           call.executor,
                              arguments.ingest.skip_errors};
  ARROW_ASSIGN_OR_RAISE(const auto result, Export(table, arguments.folder, options));
  for (const auto& [file, reason] : result.skipped.value_or(std::vector<SkippedFile>())) {
    call.console.Log(Level::kWarning, fmt::format("skipped {}: {}", file, reason));
  }
  return call.Answer(
      report::AsJson(result),
      fmt::format("{} written to {}", Counted(result.files_written, "file"), arguments.folder));
}

Status RunVerify(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  VerifyOptions options = arguments.verify;
  options.control = call.console.Watch("Fragments");
  options.executor = call.executor;
  const auto verify_version = [&]() -> Result<VerifyResult> {
    ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
    return Verify(table, options);
  };
  ARROW_ASSIGN_OR_RAISE(
      const auto result,
      arguments.at ? verify_version() : Verify(arguments.table, options, arguments.storage));
  std::string line =
      fmt::format("{} checked, with {} of data: {}", Counted(result.files_checked, "file"),
                  FormatSize(result.bytes_checked),
                  result.ok() ? "no damage" : Counted(std::ssize(result.problems), "problem"));
  if (result.files_without_checksums > 0) {
    line += fmt::format("; {} of other writers had no checksums",
                        Counted(result.files_without_checksums, "data file"));
  }
  ARROW_RETURN_NOT_OK(call.Answer(report::AsJson(result), line));
  if (result.ok()) return Status::OK();
  for (const Problem& problem : result.problems) AddProblem(call, problem);
  AddWaysOut(call, result);
  return result.repaired ? Status::OK() : Corrupt("{} is damaged", arguments.table);
}

}  // namespace lance_nd::cli
