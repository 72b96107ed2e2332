// The commands that read a version's rows.

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "cli/scan_output.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

void DeclareFilter(Arguments& args, std::string& filter) {
  args.Value("--filter", "SQL", filter, "Only rows for which this SQL is true");
}

void DeclareProjection(Arguments& args, std::optional<std::vector<std::string>>& names) {
  args.Text("--project", "A,B", "Only these variables", [&](const std::string& text) {
    names = text.empty() ? std::vector<std::string>() : CLI::detail::split(text, ',');
  });
}

void DeclareRows(Arguments& args, std::string& filter, std::string& prune, bool& pins) {
  args.TableAtVersion();
  DeclareFilter(args, filter);
  args.Flag("--pin", pins, "Hold the version against cleanups while reading");
  args.Value("--prune", "SQL", prune, "Only rows whose stats allow this to be true");
}

struct Reading {
  Table table;
  std::optional<Pin> pin;
};

Result<Reading> OpenToRead(const Invocation& call, bool pins) {
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  if (!pins) return Reading{std::move(table)};
  const PinOptions options{.stop = call.stop};
  ARROW_ASSIGN_OR_RAISE(Pin pin,
                        call.at ? Pin::Take(table, options) : Pin::TakeLatest(table, options));
  if (!pin.status().ok()) call.console.Log(Level::kWarning, pin.status().message());
  return Reading{std::move(table), std::move(pin)};
}

}  // namespace

Status RunCount(Arguments& args, Invocation& call) {
  RowSelection options{.stop = call.stop};
  bool pins = false;
  DeclareRows(args, options.filter, options.prune, pins);
  args.OnlyPrints();
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Reading reading, OpenToRead(call, pins));
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(reading.table, options));
  return call.Answer(report::AsJson("rows", rows), std::to_string(rows));
}

Status RunScan(Arguments& args, Invocation& call) {
  ScanOptions options{.values = false, .stop = call.stop};
  bool pins = false;
  DeclareRows(args, options.filter, options.prune, pins);
  DeclareProjection(args, options.project);
  args.Value("--limit", "N", options.limit, "At most this many rows")->check(AtLeast(0));
  args.List("--order-by", options.order_by,
            "Order rows by attributes or variables; each may end in DESC");
  args.Flag("--values", options.values, "Show each row in full, with its values");
  args.OnlyPrints();
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Reading reading, OpenToRead(call, pins));
  ARROW_ASSIGN_OR_RAISE(Scanner scanner, Scanner::Open(reading.table, options));
  return PrintRows(scanner, options.values, call);
}

Status RunQuery(Arguments& args, Invocation& call) {
  QueryOptions options{.stop = call.stop};
  std::string output;
  bool pins = false;
  DeclareRows(args, options.filter, options.prune, pins);
  args.List("--select", options.select, "Variables, attributes, or expressions with AS and a name")
      ->required();
  args.Value("--where", "SQL", options.where, "Only points for which this is true");
  args.List("--order-by", options.order_by,
            "Sort the points by variables or attributes; each may end in DESC");
  args.Value("-o,--output", "FILE", output, "A new .parquet or .csv file");
  args.OnlyPrints(/*unless=*/"--output");
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Reading reading, OpenToRead(call, pins));
  ARROW_ASSIGN_OR_RAISE(const auto points, Query(reading.table, options));
  if (output.empty()) return PrintPoints(*points, call);
  ARROW_ASSIGN_OR_RAISE(const int64_t count, SavePoints(*points, output));
  return call.Answer(report::AsJson("rows", count),
                     fmt::format("{} written to {}", Counted(count, "point"), output));
}

Status RunExport(Arguments& args, Invocation& call) {
  ExportOptions options;
  args.TableAtVersion();
  args.Value("DIR", "", call.destination, "Where the files go")->required();
  DeclareFilter(args, options.filter);
  DeclareProjection(args, options.project);
  args.Scheduler();
  args.Jobs(options.jobs);
  args.Flag("--skip-errors", options.skip_errors,
            "Go on after a row that cannot be written, and list those skipped");
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  options.control = call.console.Watch("Files");
  options.storage = call.storage;
  options.executor = call.executor;
  ARROW_ASSIGN_OR_RAISE(const auto result, Export(table, call.destination, options));
  for (const auto& [file, reason] : result.skipped.value_or(std::vector<SkippedFile>())) {
    call.console.Log(Level::kWarning, fmt::format("skipped {}: {}", file, reason));
  }
  return call.Answer(
      report::AsJson(result),
      fmt::format("{} written to {}", Counted(result.files_written, "file"), call.destination));
}

}  // namespace lance_nd::cli
