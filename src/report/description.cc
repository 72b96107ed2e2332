#include "report/description.h"

#include <arrow/scalar.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "report/json.h"

namespace lance_nd::report {
namespace {

Json BoundAsJson(const std::shared_ptr<arrow::Scalar>& bound) {
  return bound ? ToJson(*bound) : Json();
}

// The names differ, so this need not search the object for each as `operator[]` does.
void AddMember(Json& object, const std::string& name, Json value) {
  object.get_ref<Json::object_t&>().emplace_back(name, std::move(value));
}

Json VariableAsJson(const VariableSummary& variable) {
  Json dtypes = Json::array();
  for (const CountedText& type : variable.dtypes) dtypes.push_back(type.text);
  Json units = Json::object();
  for (const auto& [spelling, rows] : variable.units) AddMember(units, spelling, rows);
  return {{"rows", variable.rows},
          {"dims", variable.dims},
          {"dtypes", std::move(dtypes)},
          {"units", std::move(units)},
          {"min", BoundAsJson(variable.min)},
          {"max", BoundAsJson(variable.max)},
          {"long_name", variable.long_name.empty() ? Json() : Json(variable.long_name)}};
}

Json AttributeAsJson(const AttributeSummary& attribute) {
  Json common = Json::array();
  Json counts = Json::array();
  for (const auto& [value, rows] : attribute.common) {
    common.push_back(ToJson(*value));
    counts.push_back(rows);
  }
  return {{"rows", attribute.rows},
          {"common", std::move(common)},
          {"common_rows", std::move(counts)},
          {"distinct", attribute.distinct}};
}

std::string ToTheSecond(const std::string& time) {
  std::string text = time.substr(0, time.find('.'));
  std::ranges::replace(text, 'T', ' ');
  return text.ends_with(" 00:00:00") ? text.substr(0, text.find(' ')) : text;
}

std::string BoundAsText(const arrow::Scalar& bound) {
  const Json json = ToJson(bound);
  if (json.is_string()) return ToTheSecond(json.get<std::string>());
  return json.is_number_float() ? fmt::format("{:.7g}", json.get<double>()) : Dump(json);
}

std::string Degrees(double degrees, char positive, char negative) {
  return fmt::format("{:.6g}°{}", std::abs(degrees), degrees < 0 ? negative : positive);
}

}  // namespace

std::string AsJson(const Description& description) {
  Json variables = Json::object();
  for (const VariableSummary& variable : description.variables)
    AddMember(variables, variable.name, VariableAsJson(variable));
  Json attributes = Json::object();
  for (const AttributeSummary& attribute : description.attributes)
    AddMember(attributes, attribute.name, AttributeAsJson(attribute));
  Json warnings = Json::array();
  for (const auto& [kind, variable, rows, message] : description.warnings) {
    warnings.push_back({{"kind", kind},
                        {"variable", variable.empty() ? Json() : Json(variable)},
                        {"rows", rows},
                        {"message", message}});
  }
  const auto& time = description.time;
  const auto& box = description.bbox;
  return Dump({{"version", description.version},
               {"rows", description.rows},
               {"variables", std::move(variables)},
               {"attributes", std::move(attributes)},
               {"time", time ? Json::array({time->start, time->end}) : Json()},
               {"bbox", box ? Json::array({box->west, box->south, box->east, box->north}) : Json()},
               {"warnings", std::move(warnings)}});
}

std::string AsText(const TimeSpan& time) {
  return fmt::format("{} to {}", ToTheSecond(time.start), ToTheSecond(time.end));
}

std::string AsText(const BoundingBox& box) {
  return fmt::format("{} to {}, {} to {}", Degrees(box.west, 'E', 'W'), Degrees(box.east, 'E', 'W'),
                     Degrees(box.south, 'N', 'S'), Degrees(box.north, 'N', 'S'));
}

std::string AsText(const std::vector<CountedText>& texts) {
  if (texts.size() == 1) return texts[0].text;
  std::vector<std::string> items;
  items.reserve(texts.size());
  for (const auto& [text, rows] : texts) items.push_back(fmt::format("{} ({})", text, rows));
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string RangeAsText(const VariableSummary& variable) {
  if (!variable.min) return "";
  const std::string low = BoundAsText(*variable.min);
  const std::string high = BoundAsText(*variable.max);
  return low == high ? low : fmt::format("{} to {}", low, high);
}

std::string CommonAsText(const AttributeSummary& attribute, size_t most_values, size_t most_bytes) {
  std::vector<CountedText> values;
  for (const auto& [value, rows] : attribute.common) {
    // Of values that no two rows share, one is example enough.
    if (values.size() == most_values ||
        (rows == 1 && attribute.distinct > std::ssize(attribute.common) && !values.empty()))
      break;
    const Json json = ToJson(*value);
    const std::string text = json.is_string() ? json.get<std::string>() : Dump(json);
    const std::string_view shown = Clipped(Trimmed(text), most_bytes);
    values.push_back(
        {fmt::format("{}{}", shown, shown.size() < Trimmed(text).size() ? "..." : ""), rows});
  }
  const int64_t others = attribute.distinct - std::ssize(values);
  return AsText(values) + (others > 0 ? fmt::format(", and {} more", others) : "");
}

}  // namespace lance_nd::report
