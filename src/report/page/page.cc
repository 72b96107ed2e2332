#include "report/page/page.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <ranges>

#include <fmt/ranges.h>

#include "base/user_text.h"
#include "report/description.h"
#include "report/page/charts.h"

namespace lance_nd::report {
namespace {

constexpr std::string_view kDocumentStart = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="lance-nd describe">
)";

constexpr std::string_view kDocumentHead =
    R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>What the table holds</title></head><body style="margin:0">
)";

// Each rule names the element's class, so that none reaches the rest of a notebook.
constexpr std::string_view kPageStyle = R"(<style>
.lance-nd{font:14px/1.45 system-ui,sans-serif;color:#1c2733;background:#fff;max-width:1100px;margin:auto;padding:16px 24px}
.lance-nd h1{font-size:22px;margin:0;color:inherit}
.lance-nd h2{font-size:15px;margin:18px 0 6px;color:inherit}
.lance-nd p{margin:2px 0;color:#556575}
.lance-nd .facts{display:flex;flex-wrap:wrap;gap:4px 36px;margin-top:12px}
.lance-nd .facts strong{display:block;font-size:16px}
.lance-nd .facts span{color:#556575}
.lance-nd .charts{display:flex;flex-wrap:wrap;gap:0 24px}
.lance-nd .charts section{flex:1 1 380px;max-width:640px}
.lance-nd svg{width:100%;height:auto;display:block;font-size:11px;fill:#556575}
.lance-nd ul{margin:0;padding:8px 12px 8px 28px;background:#fff6e0;max-height:180px;overflow:auto;overflow-wrap:anywhere}
.lance-nd input{font:inherit;padding:4px 8px;margin-bottom:6px;width:260px;border:1px solid #b8c4cf;border-radius:4px}
.lance-nd .list{max-height:420px;overflow:auto}
.lance-nd table{border-collapse:collapse;width:100%;margin:0;font-size:13px;color:inherit;table-layout:auto}
.lance-nd table th,.lance-nd table td{text-align:left;vertical-align:top;padding:3px 12px 3px 4px;border-bottom:1px solid #e4e9ee;background:#fff}
.lance-nd table th{position:sticky;top:0;background:#eef2f5}
.lance-nd table td{max-width:150px;overflow-wrap:break-word}
.lance-nd table td:first-child{max-width:190px}
.lance-nd table td:last-child{min-width:140px;max-width:420px;overflow-wrap:anywhere}
.lance-nd tr[hidden]{display:none}
</style>)";

constexpr std::string_view kPageScript = R"(<script type="module">
document.addEventListener("input", ({target}) => {
  if (!target.matches(".lance-nd input")) return;
  const words = target.value.toLowerCase().split(/\s+/);
  for (const row of target.closest("section").querySelectorAll("tbody tr")) {
    const text = Array.from(row.cells, cell => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every(word => text.includes(word));
  }
});
</script>)";

// All text of the table passes through this.
std::string AsHtml(std::string_view text) {
  std::string html;
  for (const char c : Escape(text)) {
    switch (c) {
      case '&':
        html += "&amp;";
        break;
      case '<':
        html += "&lt;";
        break;
      case '>':
        html += "&gt;";
        break;
      case '"':
        html += "&quot;";
        break;
      // A notebook would take what lies between two of these for a formula.
      case '$':
        html += "<span>$</span>";
        break;
      default:
        html += c;
    }
  }
  return html;
}

class HtmlList {
 public:
  HtmlList(std::string_view title, std::initializer_list<std::string_view> headings)
      : html_(fmt::format(
            R"(<section><h2>{0}</h2><input type="search" placeholder="Search" aria-label="Search {0}">)"
            R"(<div class="list"><table><thead><tr><th>{1}</th></tr></thead><tbody>)",
            title, fmt::join(headings, "</th><th>"))) {}

  void Add(std::initializer_list<std::string> cells) {
    html_ += "<tr>";
    for (const std::string& cell : cells) html_ += fmt::format("<td>{}</td>", AsHtml(cell));
    html_ += "</tr>\n";
  }

  std::string Finish() const { return html_ + "</tbody></table></div></section>\n"; }

 private:
  std::string html_;
};

// The page may be published, so it shows only the last part of the table's path.
std::string PageHeader(const Table& table, const Description& description,
                       std::string_view filter) {
  std::string_view name = table.uri();
  while (name.size() > 1 && name.ends_with('/')) name.remove_suffix(1);
  std::string html = fmt::format("<h1>{}</h1><p>Version {}, of {} UTC{}</p><div class=\"facts\">",
                                 AsHtml(name.substr(name.rfind('/') + 1)), table.version(),
                                 FormatTime(table.timestamp()).replace(10, 1, " ").substr(0, 19),
                                 filter.empty() ? "" : "; the rows where " + AsHtml(filter));
  const auto add = [&](std::string_view label, const std::string& value) {
    html += fmt::format("<div><span>{}</span><strong>{}</strong></div>", label, AsHtml(value));
  };
  add("Rows", std::to_string(description.rows));
  add("Variables", std::to_string(description.variables.size()));
  add("Time", description.time ? AsText(*description.time) : "none found");
  add("Area", description.bbox ? AsText(*description.bbox) : "none found");
  return html + "</div>\n";
}

std::string PageCharts(const Description& description) {
  std::string html = "<div class=\"charts\">";
  if (description.bbox)
    html += "<section><h2>Where</h2>" + MapChart(*description.bbox, description.footprints) +
            "</section>";
  if (!description.coverage.empty())
    html += "<section><h2>Rows over time</h2>" + CoverageChart(description.coverage) + "</section>";
  return html + "</div>\n";
}

std::string PageWarnings(const std::vector<Finding>& warnings) {
  if (warnings.empty()) return "";
  std::string html = "<h2>Worth a look</h2><ul>";
  for (const Finding& finding : warnings)
    html += fmt::format("<li>{}</li>\n", AsHtml(finding.message));
  return html + "</ul>";
}

std::string PageNames(const Description& description) {
  HtmlList variables("Variables",
                     {"Name", "Rows", "Dimensions", "Type", "Units", "Range", "Long name"});
  // What was measured comes before flags and labels.
  std::vector<std::reference_wrapper<const VariableSummary>> shown(description.variables.begin(),
                                                                   description.variables.end());
  std::ranges::stable_partition(shown,
                                [](const VariableSummary& one) { return !one.units.empty(); });
  for (const VariableSummary& variable : shown) {
    variables.Add({variable.name, std::to_string(variable.rows),
                   fmt::format("{}", fmt::join(variable.dims, ", ")), AsText(variable.dtypes),
                   AsText(variable.units), RangeAsText(variable), variable.long_name});
  }
  HtmlList attributes("Global attributes", {"Name", "Rows", "Common values"});
  for (const AttributeSummary& attribute : description.attributes)
    attributes.Add(
        {attribute.name, std::to_string(attribute.rows), CommonAsText(attribute, 5, 300)});
  return variables.Finish() + attributes.Finish();
}

Result<std::string> PageHistory(const Table& table) {
  constexpr int64_t kNewestVersions = 1'000;
  ARROW_ASSIGN_OR_RAISE(std::vector<VersionInfo> versions, Versions(table));
  std::erase_if(versions, [&](const VersionInfo& info) { return info.version > table.version(); });
  HtmlList list(std::ssize(versions) > kNewestVersions ? "Newest versions" : "Versions",
                {"Version", "Time (UTC)", "Operation", "Added", "Removed", "Rows", "Tags", "Author",
                 "Message"});
  for (const VersionInfo& info :
       versions | std::views::reverse | std::views::take(kNewestVersions)) {
    if (info.operation == "damaged") {
      list.Add({std::to_string(info.version), "", info.operation});
      continue;
    }
    list.Add({std::to_string(info.version),
              FormatTime(info.timestamp).replace(10, 1, " ").substr(0, 19), info.operation,
              std::to_string(info.rows_added), std::to_string(info.rows_removed),
              std::to_string(info.rows), fmt::format("{}", fmt::join(info.tags, ", ")), info.author,
              info.message});
  }
  return list.Finish();
}

Status CheckMayReplace(const std::string& path) {
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(path, unknown) || std::filesystem::is_empty(path, unknown))
    return Status::OK();
  std::string start(kDocumentStart.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start == kDocumentStart) return Status::OK();
  return InvalidArgument(
      "{} exists, and is no page of 'describe'; remove it, or choose another name", path);
}

}  // namespace

Result<std::string> PageElement(const Table& table, const Description& description,
                                std::string_view filter) {
  ARROW_ASSIGN_OR_RAISE(const std::string history, PageHistory(table));
  return fmt::format("<div class=\"lance-nd\">{}\n{}{}{}{}{}{}</div>\n", kPageStyle,
                     PageHeader(table, description, filter), PageCharts(description),
                     PageWarnings(description.warnings), PageNames(description), history,
                     kPageScript);
}

Status SavePage(std::string_view element, const std::string& path) {
  ARROW_RETURN_NOT_OK(CheckMayReplace(path));
  std::ofstream file(path, std::ios::binary);
  file << kDocumentStart << kDocumentHead << element << "</body></html>\n";
  file.close();
  return file ? Status::OK() : SystemError(errno, "write", path);
}

}  // namespace lance_nd::report
