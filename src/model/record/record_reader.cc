#include <algorithm>
#include <charconv>
#include <span>
#include <stdexcept>

#include <arrow/util/base64.h>
#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "model/record/packed.h"
#include "model/record/record.h"
#include "model/record/structure_limits.h"
#include "model/record/text.h"

// Like the JSON library, the functions here throw at the first fault; `ReadParsedRecord` catches.
namespace lance_nd::netcdf {
namespace {

using Json = nlohmann::json;
using Class = UserType::Class;

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

void Require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

const std::string& String(const Json& json) { return json.get_ref<const std::string&>(); }

const Json::array_t& Items(const Json& json) { return json.get_ref<const Json::array_t&>(); }

/// Null if there is none.
const Json* Entry(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() ? nullptr : &*found;
}

int64_t Integer(const Json& json, int64_t min, int64_t max) {
  Require(json.is_number_integer(), "a number is not an integer");
  const auto number = json.get<int64_t>();
  Require(number >= min && number <= max, "a number is out of range");
  return number;
}

int Index(const Json& json, size_t count) {
  return static_cast<int>(Integer(json, 0, static_cast<int64_t>(count) - 1));
}

bool Flag(const Json& object, const char* key) { return object.value(key, false); }

template <typename Enum>
Enum Word(const Json& json, std::span<const std::string_view> words) {
  const auto word = std::find(words.begin(), words.end(), String(json));
  Require(word != words.end(), "a word is unknown");
  return static_cast<Enum>(word - words.begin());
}

std::string Text(const Json& json) {
  return json.is_object() ? BytesFromHex(json.at("hex")) : String(json);
}

/// The result outlives the JSON.
std::string_view DecodedType(const Json& json) {
  static constexpr std::string_view kWords[] = {"i1",
                                                "u1",
                                                "i2",
                                                "u2",
                                                "i4",
                                                "u4",
                                                "i8",
                                                "u8",
                                                "f4",
                                                "f8",
                                                "bool",
                                                "cftime",
                                                "datetime64[ns]",
                                                "object:str",
                                                "object:bytes",
                                                "timedelta64[s]",
                                                "timedelta64[ms]",
                                                "timedelta64[us]",
                                                "timedelta64[ns]"};
  return kWords[Word<size_t>(json, kWords)];
}

/// Attributes and dimensions with nothing else to say are just their names.
bool IsBareName(const Json& json) { return !json.contains("name"); }

class RecordParser {
 public:
  /// Returns an error if the record is past a limit.
  Result<File> Parse(const Json& record) {
    file_.format = Word<Format>(record.at("format"), kFormatWords);
    file_.raw = Flag(record, "raw");
    const std::span<const Json> groups = ListAt(record, "groups");
    for (const Json& group : groups)
      file_.groups.push_back({Text(group.at("name")), GroupOf(group)});
    for (const Json& dim : ListAt(record, "dims")) file_.dims.push_back(ParseDimension(dim));
    for (const Json& type : ListAt(record, "types")) file_.types.push_back(ParseUserType(type));
    Require(IsHdf5(file_.format) || (groups.empty() && file_.types.empty()),
            "a classic file has groups or types");
    StructureCheck structure(file_);
    ARROW_RETURN_NOT_OK(structure.AddDefinitions());
    for (int i = 0; i < std::ssize(file_.groups); ++i) {
      file_.groups[i].attrs = ParseAttributes(i == 0 ? record : groups[i - 1]);
      ARROW_RETURN_NOT_OK(structure.AddGroupAttributes(i));
    }
    if (ListAt(record, "forms").size() > kMaxDefinitions)
      return PastLimit(kMaxDefinitions, "forms");
    num_variables_ = ListAt(record, "vars").size();
    std::vector<FileVariable> forms;
    for (const Json& form : ListAt(record, "forms")) forms.push_back(ParseForm(form));
    for (const Json& entry : ListAt(record, "vars")) {
      ARROW_RETURN_NOT_OK(
          structure.AddVariable(file_.variables.emplace_back(ParseVariable(entry, forms))));
    }
    return std::move(file_);
  }

 private:
  /// A classic header has no way to spell an empty name, or one with a NUL.
  std::string Name(const Json& json) const {
    std::string name = Text(json);
    Require(IsHdf5(file_.format) || (!name.empty() && name.find('\0') == std::string::npos),
            "a name is empty or has a NUL");
    return name;
  }

  int GroupOf(const Json& object) const {
    const Json* group = Entry(object, "group");
    return group != nullptr ? Index(*group, file_.groups.size()) : 0;
  }

  TypeId ParseType(const Json& json) const {
    if (!json.is_string()) return kFirstUserType + Index(json, file_.types.size());
    for (TypeId type = kByte; type <= (IsHdf5(file_.format) ? kString : kUInt64); ++type) {
      if (TypeName(type) == String(json)) return type;
    }
    throw std::invalid_argument("a type is unknown");
  }

  Dimension ParseDimension(const Json& json) const {
    if (IsBareName(json)) return {Name(json)};
    return {Name(json["name"]), GroupOf(json),
            json.contains("size") ? Integer(json["size"], 0, kLargest) : Dimension::kUnknownSize,
            Flag(json, "unlimited")};
  }

  UserType::Member ParseMember(const Json& json, const UserType& type) const {
    UserType::Member member{.name = Text(json.at("name"))};
    if (type.type_class == Class::kEnum) {
      member.value = BytesFromHex(json.at("value"));
      Require(member.value.size() == WidthOf(type.base), "an enum's member has the wrong size");
      return member;
    }
    member.type = ParseType(json.at("type"));
    member.offset = Index(json.at("offset"), type.size);
    for (const Json& size : ListAt(json, "shape"))
      member.shape.push_back(Integer(size, 1, limits::kValues));
    Require(member.shape.size() <= limits::kRank, "a member has too many dimensions");
    Require(SaturatingProduct(member.Count(), MemorySize(file_, member.type)) <=
                type.size - member.offset,
            "a member is outside its compound");
    return member;
  }

  UserType ParseUserType(const Json& json) const {
    UserType type{Text(json.at("name")), GroupOf(json), Word<Class>(json.at("class"), kClassWords),
                  static_cast<size_t>(Integer(json.at("size"), 1, limits::kValues))};
    const bool is_enum = type.type_class == Class::kEnum;
    if (is_enum || type.type_class == Class::kVlen) type.base = ParseType(json.at("type"));
    Require(!is_enum || IsInteger(type.base), "an enum is not of integers");
    int64_t member_bytes = 0;
    for (const Json& entry : ListAt(json, "members")) {
      const UserType::Member& member = type.members.emplace_back(ParseMember(entry, type));
      if (!is_enum) member_bytes += member.Count() * MemorySize(file_, member.type);
    }
    Require(is_enum || type.members.empty() != (type.type_class == Class::kCompound),
            "a type has the wrong members for its class");
    Require(member_bytes <= type.size, "the members of a compound overlap");
    return type;
  }

  FileAttribute ParseAttribute(const Json& json) const {
    if (IsBareName(json)) return {Name(json)};
    FileAttribute attr{Name(json["name"])};
    if (const Json* type = Entry(json, "type")) attr.type = ParseType(*type);
    if (const Json* as = Entry(json, "as")) attr.row_name = String(*as);
    if (const Json* pad = Entry(json, "pad")) attr.padding = Integer(*pad, 0, UINT32_MAX);
    if (const Json* in = Entry(json, "in")) attr.place = Word<Place>(*in, kPlaceWords);
    attr.literal = json.contains("value");
    if (attr.literal)
      attr.packed = attr.type == kChar ? Text(json["value"]) : BytesFromHex(json["value"]);
    Require(CountPacked(file_, attr.type, attr.packed).has_value(),
            "a value does not fit its type");
    return attr;
  }

  std::vector<FileAttribute> ParseAttributes(const Json& owner) const {
    std::vector<FileAttribute> attrs;
    for (const Json& attr : ListAt(owner, "attrs")) attrs.push_back(ParseAttribute(attr));
    return attrs;
  }

  static Storage ParseStorage(const Json& form) {
    Storage storage{.compact = Flag(form, "compact"),
                    .no_fill = Flag(form, "nofill"),
                    .big_endian = Flag(form, "big_endian")};
    for (const Json& size : ListAt(form, "chunks"))
      storage.chunks.push_back(Integer(size, 0, kLargest));
    for (const Json& filter : ListAt(form, "filters")) {
      std::vector<unsigned> numbers;
      for (const Json& number : Items(filter)) numbers.push_back(Integer(number, 0, UINT32_MAX));
      Require(!numbers.empty(), "a filter has no id");
      storage.filters.push_back({numbers.front(), {numbers.begin() + 1, numbers.end()}});
    }
    return storage;
  }

  static TimeScale ParseTimeScale(const Json& form) {
    constexpr int64_t kFarthestDay = 1'000'000'000'000;
    const Json& epoch = form.at("epoch");
    const auto calendar = model::ParseCalendar(form.value("calendar", "proleptic_gregorian"));
    Require(calendar && (IsModelCalendar(*calendar) || calendar == Calendar::kProleptic),
            "a calendar is unknown");
    return {Integer(form["step"], 1, kLargest),
            Int128{Integer(epoch.at(0), -kFarthestDay, kFarthestDay)} * kNanosPerDay +
                Integer(epoch.at(1), 0, kNanosPerDay),
            *calendar};
  }

  Coding ParseCoding(const Json& form, TypeId type) const {
    Coding coding{
        .raw = Flag(form, "raw"), .joined = Flag(form, "joined"), .latin1 = Flag(form, "latin1")};
    if (const Json* dtype = Entry(form, "dtype")) coding.dtype = DecodedType(*dtype);
    if (form.contains("bounds_of")) coding.bounds_of = Index(form["bounds_of"], num_variables_);
    if (const Json* missing = Entry(form, "missing")) coding.missing = BytesFromHex(*missing);
    if (form.contains("scale")) coding.packing = {form["scale"], form.at("offset")};
    if (form.contains("step")) coding.time = ParseTimeScale(form);
    type = file_.Underlying(type);
    Require(!coding.missing || !IsNumber(type) || coding.missing->size() == WidthOf(type),
            "a missing value has the wrong size");
    Require(!coding.joined || type == kChar, "only chars can be joined");
    return coding;
  }

  FileVariable ParseForm(const Json& json) const {
    FileVariable form{.group = GroupOf(json),
                      .type = ParseType(json.at("type")),
                      .attrs = ParseAttributes(json),
                      .storage = ParseStorage(json),
                      .row_name = json.value("as", "")};
    form.coding = ParseCoding(json, form.type);
    return form;
  }

  FileVariable ParseVariable(const Json& entry, const std::vector<FileVariable>& forms) const {
    const int form = Index(entry.at(2), forms.size());
    FileVariable variable = forms[form];
    variable.form = form;
    variable.name = Name(entry[0]);
    for (const Json& dim : Items(entry[1])) {
      variable.dims.push_back(Index(dim, file_.dims.size()));
      Require(IsHdf5(file_.format) || variable.dims.size() == 1 ||
                  !file_.dims[variable.dims.back()].unlimited,
              "the unlimited dimension is not first");
    }
    if (entry.size() > 3) variable.coding.fixes = FromBase64(String(entry[3]));
    Require(!variable.coding.joined ||
                (!variable.dims.empty() && file_.dims[variable.dims.back()].size >= 0),
            "joined chars have no length");
    const size_t chunk_rank = variable.storage.chunks.size();
    Require(chunk_rank == 0 || chunk_rank == variable.dims.size(), "chunks have the wrong rank");
    return variable;
  }

  /// Arrow's decoder reports a fault in some releases, and stops at it in others.
  static std::string FromBase64(const std::string& text) {
    std::string bytes = Result<std::string>(arrow::util::base64_decode(text)).ValueOr("");
    Require(arrow::util::base64_encode(bytes) == text, "corrections are not base64");
    return bytes;
  }

  File file_;
  size_t num_variables_ = 0;
};

Status DamagedRecord(const std::exception& error) {
  return Corrupt("its encoding record is damaged: {}", ToUtf8(error.what()));
}

}  // namespace

std::span<const Json> ListAt(const Json& object, std::string_view key) {
  const Json* list = Entry(object, key);
  return list != nullptr ? Items(*list) : std::span<const Json>();
}

std::string BytesFromHex(const Json& json) {
  const std::string& digits = String(json);
  Require(digits.size() % 2 == 0, "hex digits are not in pairs");
  std::string bytes(digits.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char* pair = &digits[2 * i];
    uint8_t byte = 0;
    Require(std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2, "a hex digit is not one");
    bytes[i] = static_cast<char>(byte);
  }
  return bytes;
}

Result<File> ReadRecord(std::string_view record) {
  try {
    return ReadParsedRecord(Json::parse(record));
  } catch (const Json::exception& error) {
    return DamagedRecord(error);
  }
}

Result<File> ReadParsedRecord(const Json& record) {
  try {
    const int64_t version = Integer(record.at("v"), 1, kLargest);
    if (version > kRecordVersion) {
      return InvalidArgument("its encoding record has version {}; upgrade lance-nd to export it",
                             version);
    }
    return At("its encoding record", RecordParser().Parse(record));
  } catch (const Json::exception& error) {
    return DamagedRecord(error);
  } catch (const std::invalid_argument& error) {
    return DamagedRecord(error);
  }
}

bool IsRawRecord(std::string_view record) {
  // The flag stands before the record's first list or object.
  return record.substr(0, record.find_first_of("[{", 1)).find(R"("raw":true)") != record.npos;
}

}  // namespace lance_nd::netcdf
