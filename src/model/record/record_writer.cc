#include <algorithm>
#include <charconv>
#include <unordered_map>

#include <arrow/util/base64.h>

#include "base/bytes.h"
#include "model/record/record.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

/// Appends JSON as it comes: a tree would cost more than decoding the file. Every value is followed
/// by a comma, which a closing bracket replaces.
class JsonWriter {
 public:
  JsonWriter() { text_.Reserve(8192); }

  JsonWriter& Open(char bracket) {
    text_.Put(bracket);
    return *this;
  }

  void Close(char bracket) {
    if (view().back() == ',') Truncate(view().size() - 1);
    text_.Put(bracket);
    text_.Put(',');
  }

  template <size_t kSize>
  JsonWriter& Key(const char (&key)[kSize]) {
    char quoted[kSize + 2] = {'"'};
    std::copy_n(key, kSize - 1, quoted + 1);
    quoted[kSize] = '"';
    quoted[kSize + 1] = ':';
    Append({quoted, sizeof quoted});
    return *this;
  }

  template <typename T>
  void Number(T number) {
    char digits[32];
    char* end = std::to_chars(digits, digits + sizeof digits - 1, number).ptr;
    *end++ = ',';
    Append({digits, end});
  }

  template <typename T>
  void Numbers(const std::vector<T>& numbers) {
    Open('[');
    for (const T number : numbers) Number(number);
    Close(']');
  }

  void True() { Append("true,"); }

  /// For text that needs no escapes.
  void Word(std::string_view word) {
    text_.Put('"');
    Append(word);
    Append("\",");
  }

  void Hex(std::string_view bytes) {
    text_.Put('"');
    for (const char byte : bytes) AppendHex(byte);
    Append("\",");
  }

  /// A string if the bytes are UTF-8, else an object with their hex digits.
  void Text(std::string_view bytes) {
    const auto is_plain = [](char byte) {
      return byte >= ' ' && byte < 0x7F && byte != '"' && byte != '\\';
    };
    if (std::all_of(bytes.begin(), bytes.end(), is_plain)) return Word(bytes);
    if (!IsUtf8(bytes)) {
      Open('{').Key("hex").Hex(bytes);
      return Close('}');
    }
    text_.Put('"');
    for (const char byte : bytes) {
      if (static_cast<uint8_t>(byte) < ' ') {
        Append("\\u00");
        AppendHex(byte);
        continue;
      }
      if (byte == '"' || byte == '\\') text_.Put('\\');
      text_.Put(byte);
    }
    Append("\",");
  }

  /// Values with their commas.
  std::string_view view() const { return AsText(text_.span()); }
  void Append(std::string_view values) { text_.Append(AsBytes(values)); }
  void Truncate(size_t size) { text_.Truncate(size); }

 private:
  void AppendHex(char byte) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    text_.Put(kDigits[static_cast<uint8_t>(byte) / 16]);
    text_.Put(kDigits[static_cast<uint8_t>(byte) % 16]);
  }

  /// Unlike a string's, its appends are inlined, and a record has thousands of a few bytes each.
  Bytes text_;
};

void WriteType(TypeId type, JsonWriter& json) {
  if (type >= kFirstUserType) return json.Number(type - kFirstUserType);
  json.Word(TypeName(type));
}

void WriteAttribute(const FileAttribute& attr, JsonWriter& json) {
  if (attr.type == kChar && !attr.literal && attr.padding == 0 && attr.row_name.empty()) {
    return json.Text(attr.name);
  }
  json.Open('{').Key("name").Text(attr.name);
  if (attr.type != kChar) WriteType(attr.type, json.Key("type"));
  if (!attr.row_name.empty()) json.Key("as").Text(attr.row_name);
  if (attr.padding != 0) json.Key("pad").Number(attr.padding);
  if (attr.place != Place::kRow) json.Key("in").Word(kPlaceWords[static_cast<int>(attr.place)]);
  if (attr.literal && attr.type == kChar) json.Key("value").Text(attr.packed);
  if (attr.literal && attr.type != kChar) json.Key("value").Hex(attr.packed);
  json.Close('}');
}

void WriteAttributes(const std::vector<FileAttribute>& attrs, JsonWriter& json) {
  if (attrs.empty()) return;
  json.Key("attrs").Open('[');
  for (const FileAttribute& attr : attrs) WriteAttribute(attr, json);
  json.Close(']');
}

void WriteGroups(const File& file, JsonWriter& json) {
  if (file.groups.size() == 1) return;
  json.Key("groups").Open('[');
  for (size_t i = 1; i < file.groups.size(); ++i) {
    const Group& group = file.groups[i];
    json.Open('{').Key("name").Text(group.name);
    if (group.parent != 0) json.Key("group").Number(group.parent);
    WriteAttributes(group.attrs, json);
    json.Close('}');
  }
  json.Close(']');
}

void WriteDimensions(const File& file, JsonWriter& json) {
  std::vector<bool> in_a_shape(file.dims.size());
  std::vector<bool> joined(file.dims.size());
  for (const FileVariable& variable : file.variables) {
    for (const int dim : variable.dims) in_a_shape[dim] = true;
    if (variable.coding.joined) joined[variable.dims.back()] = true;
  }
  json.Key("dims").Open('[');
  for (size_t i = 0; i < file.dims.size(); ++i) {
    const Dimension& dim = file.dims[i];
    const bool needs_size = !in_a_shape[i] || joined[i];
    if (!needs_size && !dim.unlimited && dim.group == 0) {
      json.Text(dim.name);
      continue;
    }
    json.Open('{').Key("name").Text(dim.name);
    if (dim.group != 0) json.Key("group").Number(dim.group);
    if (needs_size) json.Key("size").Number(dim.size);
    if (dim.unlimited) json.Key("unlimited").True();
    json.Close('}');
  }
  json.Close(']');
}

void WriteUserType(const UserType& type, JsonWriter& json) {
  json.Open('{').Key("name").Text(type.name);
  if (type.group != 0) json.Key("group").Number(type.group);
  json.Key("class").Word(kClassWords[static_cast<int>(type.type_class)]);
  json.Key("size").Number(type.size);
  if (type.base != 0) WriteType(type.base, json.Key("type"));
  json.Key("members").Open('[');
  for (const UserType::Member& member : type.members) {
    json.Open('{').Key("name").Text(member.name);
    if (type.type_class == UserType::Class::kEnum) {
      json.Key("value").Hex(member.value);
    } else {
      WriteType(member.type, json.Key("type"));
      json.Key("offset").Number(member.offset);
      if (!member.shape.empty()) json.Key("shape").Numbers(member.shape);
    }
    json.Close('}');
  }
  json.Close(']');
  json.Close('}');
}

void WriteStorage(const Storage& storage, JsonWriter& json) {
  if (!storage.chunks.empty()) json.Key("chunks").Numbers(storage.chunks);
  if (storage.compact) json.Key("compact").True();
  if (storage.no_fill) json.Key("nofill").True();
  if (storage.big_endian) json.Key("big_endian").True();
  if (storage.filters.empty()) return;
  json.Key("filters").Open('[');
  for (const Storage::Filter& filter : storage.filters) {
    json.Open('[').Number(filter.id);
    for (const unsigned parameter : filter.parameters) json.Number(parameter);
    json.Close(']');
  }
  json.Close(']');
}

void WriteCoding(const Coding& coding, JsonWriter& json) {
  if (!coding.dtype.empty()) json.Key("dtype").Word(coding.dtype);
  if (coding.raw) json.Key("raw").True();
  if (coding.bounds_of) json.Key("bounds_of").Number(*coding.bounds_of);
  if (coding.joined) json.Key("joined").True();
  if (coding.latin1) json.Key("latin1").True();
  if (coding.missing) json.Key("missing").Hex(*coding.missing);
  if (coding.packing) {
    json.Key("scale").Number(coding.packing->scale);
    json.Key("offset").Number(coding.packing->offset);
  }
  if (const auto& time = coding.time) {
    const Int128 day = FloorDivide(time->epoch_ns, kNanosPerDay);
    json.Key("step").Number(time->step_ns);
    json.Key("epoch").Numbers<int64_t>(
        {static_cast<int64_t>(day), static_cast<int64_t>(time->epoch_ns - day * kNanosPerDay)});
    if (IsModelCalendar(time->calendar)) json.Key("calendar").Word(CalendarName(time->calendar));
  }
}

void WriteForm(const FileVariable& variable, JsonWriter& json) {
  WriteType(variable.type, json.Open('{').Key("type"));
  if (variable.group != 0) json.Key("group").Number(variable.group);
  if (!variable.row_name.empty()) json.Key("as").Text(variable.row_name);
  WriteCoding(variable.coding, json);
  WriteStorage(variable.storage, json);
  WriteAttributes(variable.attrs, json);
  json.Close('}');
}

void WriteVariables(const File& file, JsonWriter& json) {
  std::unordered_map<std::string, int> form_numbers;
  JsonWriter variables;
  std::string form;
  json.Key("forms").Open('[');
  for (const FileVariable& variable : file.variables) {
    const size_t start = json.view().size();
    WriteForm(variable, json);
    form = json.view().substr(start);
    const auto [known, is_new] = form_numbers.try_emplace(form, form_numbers.size());
    if (!is_new) json.Truncate(start);
    variables.Open('[').Text(variable.name);
    variables.Numbers(variable.dims);
    variables.Number(known->second);
    if (!variable.coding.fixes.empty()) {
      variables.Word(arrow::util::base64_encode(variable.coding.fixes));
    }
    variables.Close(']');
  }
  json.Close(']');
  json.Key("vars").Open('[').Append(variables.view());
  json.Close(']');
}

}  // namespace

std::string WriteRecord(const File& file) {
  JsonWriter json;
  json.Open('{').Key("v").Number(kRecordVersion);
  json.Key("format").Word(kFormatWords[static_cast<int>(file.format)]);
  if (file.raw) json.Key("raw").True();
  WriteAttributes(file.groups[0].attrs, json);
  WriteGroups(file, json);
  WriteDimensions(file, json);
  if (!file.types.empty()) {
    json.Key("types").Open('[');
    for (const UserType& type : file.types) WriteUserType(type, json);
    json.Close(']');
  }
  WriteVariables(file, json);
  json.Close('}');
  const std::string_view with_comma = json.view();
  return std::string(with_comma.substr(0, with_comma.size() - 1));
}

}  // namespace lance_nd::netcdf
