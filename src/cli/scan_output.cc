#include "cli/scan_output.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include "report/json.h"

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

}  // namespace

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

}  // namespace lance_nd::cli
