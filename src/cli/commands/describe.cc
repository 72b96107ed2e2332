#include "lance_nd/describe.h"

#include <fmt/ranges.h>

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/description.h"
#include "report/page/page.h"

namespace lance_nd::cli {
namespace {

std::string OverviewText(const Table& table, const Description& description) {
  TextTable text({"<Table", "<" + table.uri()});
  text.Add({"Version", std::to_string(description.version)});
  text.Add({"Rows", std::to_string(description.rows)});
  text.Add({"Time", description.time ? report::AsText(*description.time) : "none found"});
  text.Add({"Area", description.bbox ? report::AsText(*description.bbox) : "none found"});
  return text.Drain();
}

std::string VariablesText(const std::vector<VariableSummary>& variables) {
  constexpr size_t kWidestCell = 40;
  const auto narrow = [](const std::string& cell) {
    return cell.size() > kWidestCell ? fmt::format("{}...", Clipped(cell, kWidestCell - 3)) : cell;
  };
  TextTable text({"<Variable", ">Rows", "<Dimensions", "<Type", "<Units", "<Range"});
  for (const VariableSummary& variable : variables) {
    text.Add({variable.name, std::to_string(variable.rows),
              narrow(fmt::format("{}", fmt::join(variable.dims, ", "))),
              narrow(report::AsText(variable.dtypes)), narrow(report::AsText(variable.units)),
              report::RangeAsText(variable)});
  }
  return variables.empty() ? "" : "\n" + text.Drain();
}

std::string AttributesText(const std::vector<AttributeSummary>& attributes) {
  TextTable text({"<Attribute", ">Rows", "<Common values"});
  for (const AttributeSummary& attribute : attributes)
    text.Add(
        {attribute.name, std::to_string(attribute.rows), report::CommonAsText(attribute, 3, 40)});
  return attributes.empty() ? "" : "\n" + text.Drain();
}

}  // namespace

Status RunDescribe(Arguments& args, Invocation& call) {
  DescribeOptions options;
  std::optional<std::string> page;
  args.TableAtVersion();
  args.Value("--filter", "SQL", options.filter, "Describe only the rows for which this is true");
  args.Value("--html", "FILE", page, "Write a page with a map, a timeline and the history");
  args.OnlyPrints(/*unless=*/"--html");
  ARROW_RETURN_NOT_OK(args.Parse());
  options.control = call.console.Watch("Fragments");
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const Description description, lance_nd::Describe(table, options));
  if (page) {
    ARROW_ASSIGN_OR_RAISE(const std::string element,
                          report::PageElement(table, description, options.filter));
    ARROW_RETURN_NOT_OK(report::SavePage(element, *page));
  }
  if (call.json) return call.Answer(report::AsJson(description), Counted(description.rows, "row"));
  call.console.Print(OverviewText(table, description));
  if (!page)
    call.console.Print(VariablesText(description.variables) +
                       AttributesText(description.attributes));
  if (!description.warnings.empty()) call.console.Print("\nWorth a look:\n");
  for (const Finding& finding : description.warnings) call.Add("  " + finding.message);
  if (page) call.console.Print(fmt::format("\nThe page is in {}\n", Escape(*page)));
  return Status::OK();
}

}  // namespace lance_nd::cli
