#include "model/record.h"

#include <span>
#include <stdexcept>

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>
#include <arrow/util/string.h>
#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "model/values/meaning.h"

// Like the JSON library, the functions here throw at the first fault; `ParseRecord` catches.
namespace lance_nd::model {
namespace {

using Json = nlohmann::json;

std::span<const Json> ListAt(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() ? std::span<const Json>() : found->get_ref<const Json::array_t&>();
}

std::string FromHex(const std::string& digits) {
  std::string bytes(digits.size() / 2, '\0');
  const std::string upper = arrow::internal::AsciiToUpper(digits);
  if (!arrow::ParseHexValues(upper, reinterpret_cast<uint8_t*>(bytes.data())).ok()) {
    throw std::invalid_argument("a value is not hexadecimal");
  }
  return bytes;
}

std::string BytesOfText(const Json& text) {
  return text.is_object() ? FromHex(text.at("hex").get<std::string>()) : text.get<std::string>();
}

/// From "f4" or NumPy's "<f4". Null for anything that is no number.
TypePtr NumberTypeNamed(const Json& json) {
  static const std::map<std::string_view, TypePtr> types = {
      {"i1", arrow::int8()},    {"u1", arrow::uint8()},  {"i2", arrow::int16()},
      {"u2", arrow::uint16()},  {"i4", arrow::int32()},  {"u4", arrow::uint32()},
      {"i8", arrow::int64()},   {"u8", arrow::uint64()}, {"f2", arrow::float16()},
      {"f4", arrow::float32()}, {"f8", arrow::float64()}};
  if (!json.is_string()) return nullptr;
  std::string_view name = json.get_ref<const std::string&>();
  if (name.find_first_of("<>|=") == 0) name.remove_prefix(1);
  const auto found = types.find(name);
  return found == types.end() ? nullptr : found->second;
}

ScalarPtr OneOrList(const ArrayPtr& items) {
  return items->length() == 1 ? items->GetScalar(0).ValueOr(nullptr)
                              : std::make_shared<arrow::ListScalar>(items);
}

ScalarPtr PackedNumbers(const TypePtr& type, std::string_view packed) {
  if (!type || packed.empty()) return nullptr;
  const int64_t count = std::ssize(packed) / type->byte_width();
  std::vector<uint64_t> aligned((packed.size() + 7) / 8);
  packed.copy(reinterpret_cast<char*>(aligned.data()), packed.size());
  return OneOrList(arrow::MakeArray(arrow::ArrayData::Make(
      type, count, {nullptr, arrow::Buffer::FromVector(std::move(aligned))}, 0)));
}

ScalarPtr TextScalar(std::string text) {
  std::erase(text, '\0');
  return std::make_shared<arrow::StringScalar>(std::move(text));
}

class FileRecordReader {
 public:
  explicit FileRecordReader(const Json& json) : json_(json) {}

  Record Read() {
    Record record{.is_from_file = true};
    ReadAttributes(json_, "", record.attribute_types, nullptr);
    for (const Json& group : ListAt(json_, "groups")) {
      paths_.push_back(PathOf(group) + BytesOfText(group.at("name")) + "/");
      if (paths_.back().size() > limits::kNameBytes + 1) throw std::length_error("a path is long");
      ReadAttributes(group, paths_.back(), record.attribute_types, nullptr);
    }
    std::vector<std::shared_ptr<const VariableRecord>> forms;
    for (const Json& form : ListAt(json_, "forms")) forms.push_back(ReadForm(form));
    for (const Json& variable : ListAt(json_, "vars")) {
      const auto index = variable.at(2).get<size_t>();
      const Json& form = json_.at("forms").at(index);
      record.variables.emplace(NameInRow(form, PathOf(form), variable.at(0)), forms[index]);
    }
    return record;
  }

 private:
  const std::string& PathOf(const Json& object) const {
    return paths_.at(object.value("group", size_t{0}));
  }

  static std::string NameInRow(const Json& object, const std::string& path, const Json& name) {
    return object.contains("as") ? BytesOfText(object["as"]) : path + BytesOfText(name);
  }

  /// An enum counts as its integers.
  TypePtr NumberType(const Json& type) const {
    if (type.is_string()) return NumberTypeNamed(type);
    const Json& user_type = json_.at("types").at(type.get<size_t>());
    return user_type.at("class") == "enum" ? NumberTypeNamed(user_type.at("type")) : nullptr;
  }

  ScalarPtr ValueOf(const Json& attribute) const {
    const Json& value = attribute.at("value");
    if (!attribute.contains("type")) return TextScalar(BytesOfText(value));
    std::string packed = FromHex(value.get<std::string>());
    if (attribute["type"] != "string") {
      return PackedNumbers(NumberType(attribute["type"]), std::move(packed));
    }
    uint32_t size = 0;
    packed.copy(reinterpret_cast<char*>(&size), sizeof(size));
    return TextScalar(packed.substr(std::min(packed.size(), sizeof(size)), size));
  }

  void ReadAttributes(const Json& owner, const std::string& path, AttributeTypes& types,
                      Attributes* moved) const {
    for (const Json& attribute : ListAt(owner, "attrs")) {
      if (!attribute.contains("name")) continue;
      const std::string name = NameInRow(attribute, path, attribute["name"]);
      if (attribute.contains("in")) {
        const ScalarPtr value = moved != nullptr ? ValueOf(attribute) : nullptr;
        if (value) moved->emplace(name, value);
      } else if (attribute.contains("type")) {
        if (TypePtr type = NumberType(attribute["type"])) types.emplace(name, std::move(type));
      }
    }
  }

  std::shared_ptr<const VariableRecord> ReadForm(const Json& form) const {
    const auto variable = std::make_shared<VariableRecord>();
    variable->stored_type = NumberType(form.at("type"));
    variable->own_type =
        form.contains("dtype") ? NumberTypeNamed(form["dtype"]) : variable->stored_type;
    variable->is_string = form["type"] == "string";
    variable->is_undecoded = form.value("raw", false) || json_.value("raw", false);
    ReadAttributes(form, "", variable->attribute_types, &variable->moved_attributes);
    if (!form.contains("step")) return variable;
    const Json& epoch = form.at("epoch");
    variable->time = {
        form["step"].get<int64_t>(),
        Int128{epoch.at(0).get<int64_t>()} * kNanosPerDay + epoch.at(1).get<int64_t>()};
    if (form.value("dtype", "") == "cftime") variable->calendar = CalendarOfForm(form, *variable);
    return variable;
  }

  /// The form names only model calendars. Bounds may leave theirs to the axis.
  std::optional<Calendar> CalendarOfForm(const Json& form, const VariableRecord& variable) const {
    if (form.contains("calendar")) return ParseCalendar(form["calendar"].get<std::string>());
    ScalarPtr name = FindAttribute(variable.moved_attributes, "calendar");
    if (!name && form.contains("bounds_of")) {
      const Json& axis = json_.at("vars").at(form["bounds_of"].get<size_t>());
      AttributeTypes ignored;
      Attributes moved;
      ReadAttributes(json_.at("forms").at(axis.at(2).get<size_t>()), "", ignored, &moved);
      name = FindAttribute(moved, "calendar");
    }
    return ParseCalendar(TextOf(name));
  }

  const Json& json_;
  std::vector<std::string> paths_ = {""};
};

/// Text and numbers only.
ScalarPtr ValueOfLiteral(const Json& literal) {
  if (literal.is_string()) return TextScalar(literal.get<std::string>());
  if (literal.is_number_integer()) return arrow::MakeScalar(literal.get<int64_t>());
  if (literal.is_number()) return arrow::MakeScalar(literal.get<double>());
  if (literal.contains("float"))
    return arrow::MakeScalar(std::stod(literal["float"].get<std::string>()));
  if (literal.contains("bytes")) return TextScalar(FromHex(literal["bytes"].get<std::string>()));
  if (!literal.contains("numpy") || !literal["numpy"].at(2).is_string()) return nullptr;
  const Json& array = literal["numpy"];
  std::string bytes = FromHex(array[2].get<std::string>());
  if (array[0] == "|S1") return TextScalar(std::move(bytes));
  return PackedNumbers(NumberTypeNamed(array[0]), std::move(bytes));
}

AttributeTypes TypesOfEntries(const Json& owner) {
  AttributeTypes types;
  for (const Json& entry : ListAt(owner, "attrs")) {
    if (!entry.is_array() || entry.size() != 2) continue;
    if (TypePtr type = NumberTypeNamed(entry[1])) types.emplace(entry[0], std::move(type));
  }
  return types;
}

Record ReadXarraySection(const Json& section) {
  Record record{.attribute_types = TypesOfEntries(section)};
  for (const Json& entry : ListAt(section, "vars")) {
    const auto variable = std::make_shared<VariableRecord>();
    const Json& dtype = entry.at("dtype");
    const std::string item = entry.value("item", "");
    variable->own_type = NumberTypeNamed(dtype);
    variable->is_string = item == "str" || (dtype.is_string() && dtype.dump().find('U') == 2);
    variable->attribute_types = TypesOfEntries(entry);
    if (item == "cftime") variable->calendar = ParseCalendar(entry.value("calendar", ""));
    // Its nanoseconds are its own, and no float's noise.
    if (dtype == "<M8[ns]" || dtype == ">M8[ns]") variable->time = VariableRecord::TimeScale();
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
  constexpr int kNewestVersion = 1;
  try {
    const Json json = Json::parse(text);
    if (json.at("v").get<int64_t>() > kNewestVersion) {
      return {.fault = "its encoding record is of a later release; upgrade lance-nd"};
    }
    Record record =
        json.contains("xarray") ? ReadXarraySection(json["xarray"]) : FileRecordReader(json).Read();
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
