// The commands that read a version's rows.

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/json.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

using report::Dump;
using report::Json;
using report::ToJson;

constexpr size_t kLinesAtOnce = 1000;

std::string Show(const arrow::Scalar& value) {
  const Json json = ToJson(value);
  if (json.is_string()) return json.get<std::string>();
  return json.is_number_float() ? fmt::format("{}", json.get<double>()) : Dump(json);
}

std::string Dimensions(const Variable& variable) {
  std::vector<std::string> parts;
  parts.reserve(variable.dims.size());
  for (size_t i = 0; i < variable.dims.size(); ++i) {
    parts.push_back(fmt::format("{}: {}", variable.dims[i], variable.shape[i]));
  }
  return fmt::format("({})", fmt::join(parts, ", "));
}

Result<std::string> FirstValues(const arrow::Array& values) {
  constexpr int64_t kShown = 8;
  std::vector<std::string> parts;
  for (int64_t i = 0; i < std::min(values.length(), kShown); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto value, values.GetScalar(i));
    parts.push_back(Show(*value));
  }
  if (values.length() > kShown) parts.emplace_back("...");
  return fmt::format("{}", fmt::join(parts, ", "));
}

Result<std::string> InFull(int64_t number, const Dataset& row) {
  std::string text = fmt::format("{}Row {}\n", number == 0 ? "" : "\n", number);
  const auto add_attrs = [&](std::string_view indent, const std::vector<Attribute>& attrs) {
    for (const Attribute& attribute : attrs) {
      text +=
          Escape(fmt::format("{}{} = {}", indent, attribute.name, Show(*attribute.value))) + "\n";
    }
  };
  add_attrs("  ", row.attrs);
  for (const Variable& variable : row.variables) {
    ARROW_ASSIGN_OR_RAISE(const std::string values, FirstValues(*variable.values));
    text += Escape(fmt::format("  {} {} {}: {}", variable.values->type()->ToString(), variable.name,
                               Dimensions(variable), values));
    text += '\n';
    add_attrs("    ", variable.attrs);
  }
  return text;
}

std::vector<std::string> InBrief(int64_t number, const Dataset& row) {
  constexpr size_t kShown = 4;
  std::vector<std::string> names;
  for (const Variable& variable : row.variables) {
    if (row.variables.size() <= kShown) {
      names.push_back(fmt::format("{}[{}]", variable.name, fmt::join(variable.shape, "x")));
    } else if (names.size() < kShown) {
      names.push_back(names.size() + 1 < kShown ? variable.name : "...");
    }
  }
  const Attribute* source = Find(row.attrs, "source_file");
  if (source == nullptr) source = Find(row.attrs, "source_uri");
  return {std::to_string(number), source == nullptr ? "-" : Show(*source->value),
          std::to_string(row.variables.size()), fmt::format("{}", fmt::join(names, ", "))};
}

// Prints rows as they come: as JSON, as a table with a line each, or in full.
Status PrintRows(Scanner& scanner, bool with_values, const Invocation& call) {
  TextTable table({">Row", "<Source file", ">Variables", "<"});
  int64_t number = 0;
  for (;; ++number) {
    ARROW_RETURN_NOT_OK(call.stop.Poll());
    ARROW_ASSIGN_OR_RAISE(const auto row, scanner.Next());
    if (!row) break;
    if (call.json) {
      call.console.Print((number == 0 ? "[" : ",\n") + Dump(ToJson(*row, with_values)));
    } else if (with_values) {
      ARROW_ASSIGN_OR_RAISE(const std::string text, InFull(number, *row));
      call.console.Print(text);
    } else {
      table.Add(InBrief(number, *row));
      if (table.size() >= kLinesAtOnce) call.console.Print(table.Drain());
    }
  }
  if (call.json) {
    call.console.Print(number == 0 ? "[]\n" : "]\n");
  } else if (!with_values) {
    call.console.Print(table.Drain());
  }
  return Status::OK();
}

// Prints points as they come. As JSON they are the list `points`, followed by their count `rows`.
Status PrintPoints(arrow::RecordBatchReader& points, const Invocation& call) {
  const arrow::FieldVector& fields = points.schema()->fields();
  std::vector<std::string> headings;
  for (const auto& field : fields) {
    headings.push_back((arrow::is_numeric(field->type()->id()) ? ">" : "<") + field->name());
  }
  TextTable table(headings);
  if (call.json) call.console.Print(R"({"points":[)");
  int64_t count = 0;
  for (const auto& batch : points) {
    ARROW_RETURN_NOT_OK(batch);
    for (int64_t row = 0; row < (*batch)->num_rows(); ++row, ++count) {
      Json object = Json::object();
      std::vector<std::string> cells;
      for (int column = 0; column < std::ssize(fields); ++column) {
        ARROW_ASSIGN_OR_RAISE(const auto value, (*batch)->column(column)->GetScalar(row));
        if (call.json) {
          object[fields[column]->name()] = ToJson(*value);
        } else {
          cells.push_back(Show(*value));
        }
      }
      if (call.json) {
        call.console.Print((count == 0 ? "" : ",\n") + Dump(object));
        continue;
      }
      table.Add(std::move(cells));
      if (table.size() >= kLinesAtOnce) call.console.Print(table.Drain());
    }
  }
  call.console.Print(call.json ? fmt::format("],\"rows\":{}}}\n", count) : table.Drain());
  return Status::OK();
}

std::string QueryInWords(const QueryOptions& options) {
  std::string words = fmt::format("select {}", fmt::join(options.select, ", "));
  if (!options.where.empty()) words += "; where " + options.where;
  if (!options.filter.empty()) words += "; filter " + options.filter;
  if (!options.prune.empty()) words += "; prune " + options.prune;
  if (!options.group_by.empty())
    words += fmt::format("; group by {}", fmt::join(options.group_by, ", "));
  if (!options.order_by.empty())
    words += fmt::format("; order by {}", fmt::join(options.order_by, ", "));
  if (options.limit) words += fmt::format("; limit {}", *options.limit);
  return words;
}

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
  args.List("--select", options.select,
            "Variables, attributes, expressions, or aggregates such as avg(TEMP) AS mean")
      ->required();
  args.Value("--where", "SQL", options.where, "Only points for which this is true");
  args.List("--group-by", options.group_by, "Give one line for each combination of these values");
  args.List("--order-by", options.order_by,
            "Sort by variables, attributes or selected columns; each may end in DESC");
  args.Value("--limit", "N", options.limit, "At most this many lines")->check(AtLeast(0));
  args.Value("-o,--output", "FILE", output, "A new .parquet, .csv or .nc file");
  args.OnlyPrints(/*unless=*/"--output");
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(const Reading reading, OpenToRead(call, pins));
  ARROW_ASSIGN_OR_RAISE(const auto points, Query(reading.table, options));
  if (output.empty()) return PrintPoints(*points, call);
  const SaveOptions saving{.stop = call.stop, .request = QueryInWords(options)};
  ARROW_ASSIGN_OR_RAISE(const int64_t count, SavePoints(*points, output, saving));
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
