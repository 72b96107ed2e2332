#include "model/values/record_summary.h"

#include <span>
#include <stdexcept>

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>
#include <nlohmann/json.hpp>

#include "model/record/packed.h"
#include "model/record/record.h"
#include "model/values/meaning.h"

// Like the JSON library, the functions here throw at the first fault; `ParseRecord` catches.
namespace lance_nd::model {
namespace {

using Json = nlohmann::json;
using netcdf::BytesFromHex;
using netcdf::ListAt;

/// From "f4" or NumPy's "<f4". Null for anything that is no number.
TypePtr NumberTypeNamed(std::string_view name) {
  if (name.find_first_of("<>|=") == 0) name.remove_prefix(1);
  for (netcdf::TypeId type = netcdf::kByte; type <= netcdf::kUInt64; ++type) {
    if (netcdf::TypeName(type) == name) return netcdf::ArrowTypeOf(type);
  }
  return name == "f2" ? arrow::float16() : nullptr;
}

TypePtr NumberTypeOfDtype(const Json& dtype) {
  return dtype.is_string() ? NumberTypeNamed(dtype.get_ref<const std::string&>()) : nullptr;
}

ScalarPtr PackedNumbers(const TypePtr& type, std::string_view packed) {
  if (!type || packed.empty()) return nullptr;
  const int64_t count = std::ssize(packed) / type->byte_width();
  std::vector<uint64_t> aligned((packed.size() + 7) / 8);
  packed.copy(reinterpret_cast<char*>(aligned.data()), packed.size());
  const ArrayPtr items = arrow::MakeArray(arrow::ArrayData::Make(
      type, count, {nullptr, arrow::Buffer::FromVector(std::move(aligned))}, 0));
  if (count == 1) return items->GetScalar(0).ValueOr(nullptr);
  return std::make_shared<arrow::ListScalar>(items);
}

ScalarPtr TextScalar(std::string text) {
  std::erase(text, '\0');
  return std::make_shared<arrow::StringScalar>(std::move(text));
}

/// Null for anything that is no number. An enum counts as its integers.
TypePtr NumberTypeIn(const netcdf::File& file, netcdf::TypeId type) {
  type = file.Underlying(type);
  return netcdf::IsNumber(type) ? netcdf::ArrowTypeOf(type) : nullptr;
}

ScalarPtr ValueOfAttribute(const netcdf::File& file, const netcdf::FileAttribute& attr) {
  if (attr.type == netcdf::kChar) return TextScalar(attr.packed);
  if (attr.type != netcdf::kString)
    return PackedNumbers(NumberTypeIn(file, attr.type), attr.packed);
  return TextScalar(std::string(netcdf::PackedReader(attr.packed).String().value_or("")));
}

Attributes MovedAttributes(const netcdf::File& file, const netcdf::FileVariable& variable) {
  Attributes moved;
  for (const netcdf::FileAttribute& attr : variable.attrs) {
    if (attr.place == netcdf::Place::kRow) continue;
    if (ScalarPtr value = ValueOfAttribute(file, attr))
      moved.emplace(attr.NameInRow(""), std::move(value));
  }
  return moved;
}

void AddAttributeTypes(const netcdf::File& file, std::span<const netcdf::FileAttribute> attrs,
                       const std::string& path, AttributeTypes& types) {
  for (const netcdf::FileAttribute& attr : attrs) {
    const TypePtr type = NumberTypeIn(file, attr.type);
    if (type && attr.place == netcdf::Place::kRow) types.emplace(attr.NameInRow(path), type);
  }
}

/// The coding names only model calendars. Bounds may leave theirs to the axis.
std::optional<Calendar> CalendarOfDates(const netcdf::File& file, const netcdf::Coding& coding,
                                        const Attributes& moved) {
  if (IsModelCalendar(coding.time->calendar)) return coding.time->calendar;
  ScalarPtr name = FindAttribute(moved, "calendar");
  if (!name && coding.bounds_of) {
    name = FindAttribute(MovedAttributes(file, file.variables[*coding.bounds_of]), "calendar");
  }
  return ParseCalendar(TextOf(name));
}

VariableRecord SummarizeVariable(const netcdf::File& file, const netcdf::FileVariable& variable) {
  const netcdf::Coding& coding = variable.coding;
  const TypePtr stored_type = NumberTypeIn(file, variable.type);
  VariableRecord summary{
      .stored_type = stored_type,
      .own_type = coding.dtype.empty() ? stored_type : NumberTypeNamed(coding.dtype),
      .is_string = variable.type == netcdf::kString,
      .is_undecoded = coding.raw || file.raw,
      .time = coding.time,
      .moved_attributes = MovedAttributes(file, variable)};
  AddAttributeTypes(file, variable.attrs, "", summary.attribute_types);
  if (coding.time && coding.dtype == "cftime")
    summary.calendar = CalendarOfDates(file, coding, summary.moved_attributes);
  return summary;
}

Record SummarizeFile(const Json& json) {
  const Result<netcdf::File> file = netcdf::ReadParsedRecord(json);
  if (!file.ok()) throw std::invalid_argument(file.status().message());
  Record record{.is_from_file = true};
  for (int group = 0; group < std::ssize(file->groups); ++group) {
    AddAttributeTypes(*file, file->groups[group].attrs, file->GroupPath(group),
                      record.attribute_types);
  }
  std::map<int, std::shared_ptr<const VariableRecord>> by_form;
  for (const netcdf::FileVariable& variable : file->variables) {
    std::shared_ptr<const VariableRecord>& summary = by_form[variable.form];
    if (!summary) summary = std::make_shared<VariableRecord>(SummarizeVariable(*file, variable));
    record.variables.emplace(file->NameInRow(variable), summary);
  }
  return record;
}

/// Text and numbers only.
ScalarPtr ValueOfLiteral(const Json& literal) {
  if (literal.is_string()) return TextScalar(literal.get<std::string>());
  if (literal.is_number_integer()) return arrow::MakeScalar(literal.get<int64_t>());
  if (literal.is_number()) return arrow::MakeScalar(literal.get<double>());
  if (literal.contains("float"))
    return arrow::MakeScalar(std::stod(literal["float"].get<std::string>()));
  if (literal.contains("bytes")) return TextScalar(BytesFromHex(literal["bytes"]));
  if (!literal.contains("numpy") || !literal["numpy"].at(2).is_string()) return nullptr;
  const Json& array = literal["numpy"];
  std::string bytes = BytesFromHex(array[2]);
  if (array[0] == "|S1") return TextScalar(std::move(bytes));
  return PackedNumbers(NumberTypeOfDtype(array[0]), std::move(bytes));
}

AttributeTypes TypesOfEntries(const Json& owner) {
  AttributeTypes types;
  for (const Json& entry : ListAt(owner, "attrs")) {
    if (!entry.is_array() || entry.size() != 2) continue;
    if (TypePtr type = NumberTypeOfDtype(entry[1])) types.emplace(entry[0], std::move(type));
  }
  return types;
}

Record SummarizeXarraySection(const Json& section) {
  Record record{.attribute_types = TypesOfEntries(section)};
  for (const Json& entry : ListAt(section, "vars")) {
    const auto variable = std::make_shared<VariableRecord>();
    const Json& dtype = entry.at("dtype");
    const std::string item = entry.value("item", "");
    variable->own_type = NumberTypeOfDtype(dtype);
    variable->is_string = item == "str" || (dtype.is_string() && dtype.dump().find('U') == 2);
    variable->attribute_types = TypesOfEntries(entry);
    if (item == "cftime") variable->calendar = ParseCalendar(entry.value("calendar", ""));
    // Its nanoseconds are its own, and no float's noise.
    if (dtype == "<M8[ns]" || dtype == ">M8[ns]") variable->time = netcdf::TimeScale();
    const auto encoding = entry.find("encoding");
    for (const Json& pair :
         encoding == entry.end() ? std::span<const Json>() : ListAt(*encoding, "dict")) {
      const ScalarPtr value = pair.at(0).is_string() ? ValueOfLiteral(pair.at(1)) : nullptr;
      if (value) variable->moved_attributes.emplace(pair[0], value);
    }
    record.variables.emplace(entry.at("name"), variable);
  }
  return record;
}

/// Files of one structure differ only in their fixes, which are the texts that follow a comma in
/// `vars`. That is the last key of a file's record.
std::string WithoutFixes(std::string_view text) {
  const size_t variables = text.ends_with("]}") ? text.rfind(R"(,"vars":[)") : text.npos;
  if (variables == text.npos) return std::string(text);
  size_t at = text.find('[', variables);
  std::string result(text.substr(0, at));
  for (size_t open = 0; (open = text.find('"', at)) != text.npos;) {
    size_t close = open + 1;
    while (close < text.size() && text[close] != '"') close += text[close] == '\\' ? 2 : 1;
    close = std::min(close + 1, text.size());
    const bool is_fixes = text[open - 1] == ',';
    result += text.substr(at, (is_fixes ? open - 1 : close) - at);
    at = close;
  }
  return result.append(text.substr(at));
}

}  // namespace

Record ParseRecord(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("v").get_ref<const Json::number_unsigned_t&>() > netcdf::kRecordVersion) {
      return {.fault = "its encoding record is of a later release; upgrade lance-nd"};
    }
    Record record =
        json.contains("xarray") ? SummarizeXarraySection(json["xarray"]) : SummarizeFile(json);
    record.is_plain = IsPlain(record);
    return record;
  } catch (const std::exception&) {
    return {.fault = "its encoding record is damaged"};
  }
}

std::shared_ptr<const Record> RecordCache::Get(std::string_view text) {
  constexpr size_t kMostBytes = 8 << 20;
  std::string key = WithoutFixes(text);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = records_.find(key); found != records_.end()) return found->second;
  }
  auto record = std::make_shared<const Record>(ParseRecord(key));
  const std::scoped_lock lock(mutex_);
  if (bytes_ > kMostBytes) {
    records_.clear();
    bytes_ = 0;
  }
  bytes_ += key.size();
  records_.emplace(std::move(key), record);
  return record;
}

}  // namespace lance_nd::model
