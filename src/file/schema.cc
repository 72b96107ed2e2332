#include "file/schema.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/limits.h"
#include "base/text.h"
#include "file/encodings/encoding_options.h"

namespace lance_nd::file {
namespace {

using TypePointer = std::shared_ptr<arrow::DataType>;

constexpr std::array<std::string_view, 4> kUnitNames = {"s", "ms", "us", "ns"};

const std::map<std::string, TypePointer, std::less<>>& FixedSpellings() {
  using arrow::TimeUnit;
  static const std::map<std::string, TypePointer, std::less<>> spellings = {
      {"null", arrow::null()},
      {"bool", arrow::boolean()},
      {"int8", arrow::int8()},
      {"int16", arrow::int16()},
      {"int32", arrow::int32()},
      {"int64", arrow::int64()},
      {"uint8", arrow::uint8()},
      {"uint16", arrow::uint16()},
      {"uint32", arrow::uint32()},
      {"uint64", arrow::uint64()},
      {"halffloat", arrow::float16()},
      {"float", arrow::float32()},
      {"double", arrow::float64()},
      {"string", arrow::utf8()},
      {"large_string", arrow::large_utf8()},
      {"binary", arrow::binary()},
      {"large_binary", arrow::large_binary()},
      {"date32:day", arrow::date32()},
      {"date64:ms", arrow::date64()},
      {"time32:s", arrow::time32(TimeUnit::SECOND)},
      {"time32:ms", arrow::time32(TimeUnit::MILLI)},
      {"time64:us", arrow::time64(TimeUnit::MICRO)},
      {"time64:ns", arrow::time64(TimeUnit::NANO)},
      {"duration:s", arrow::duration(TimeUnit::SECOND)},
      {"duration:ms", arrow::duration(TimeUnit::MILLI)},
      {"duration:us", arrow::duration(TimeUnit::MICRO)},
      {"duration:ns", arrow::duration(TimeUnit::NANO)},
  };
  return spellings;
}

std::string_view TakePart(std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(':'));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

int TakeNumber(std::string_view& text) { return ParseNumber<int>(TakePart(text)).value_or(0); }

Result<std::string> Spell(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::STRUCT:
      if (type.num_fields() == 0) break;
      return "struct";
    case arrow::Type::LIST:
    case arrow::Type::LARGE_LIST:
      return type.name() + (type.field(0)->type()->id() == arrow::Type::STRUCT ? ".struct" : "");
    case arrow::Type::TIMESTAMP: {
      const auto& time = static_cast<const arrow::TimestampType&>(type);
      return fmt::format("timestamp:{}:{}", kUnitNames[time.unit()],
                         time.timezone().empty() ? "-" : time.timezone());
    }
    case arrow::Type::FIXED_SIZE_BINARY:
      if (type.byte_width() == 0) break;
      return fmt::format("fixed_size_binary:{}", type.byte_width());
    case arrow::Type::DECIMAL128:
    case arrow::Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return fmt::format("decimal:{}:{}:{}", type.bit_width(), decimal.precision(),
                         decimal.scale());
    }
    default:
      for (const auto& [spelling, known] : FixedSpellings()) {
        if (known->id() == type.id() && known->Equals(type)) return spelling;
      }
  }
  return InvalidArgument("the type {} cannot be stored", type.ToString());
}

Result<Field> Convert(const arrow::Field& source, int depth) {
  if (depth >= limits::kNesting) {
    return InvalidArgument("types nest more than {} deep", limits::kNesting);
  }
  Field field{.name = source.name(), .nullable = source.nullable()};
  ARROW_ASSIGN_OR_RAISE(field.type, Spell(*source.type()));
  if (source.metadata()) field.metadata = source.metadata()->sorted_pairs();
  for (const auto& child : source.type()->fields()) {
    ARROW_ASSIGN_OR_RAISE(field.children.emplace_back(), Convert(*child, depth + 1));
  }
  return field;
}

void WriteTree(proto::Writer& message, uint32_t number, const Field& field, int32_t parent,
               FieldDetail detail, std::string& scratch) {
  scratch.clear();
  proto::Writer writer(scratch);
  writer.add_string(2, field.name);
  writer.add_int32(3, field.id);
  writer.add_int32(4, parent);
  writer.add_string(5, field.type);
  if (field.nullable) writer.add_bool(6, true);
  if (detail == FieldDetail::kAll) proto::Write(writer, 10, field.metadata);
  proto::WriteText(message, number, scratch.append(field.other));
  for (const Field& child : field.children) {
    WriteTree(message, number, child, field.id, detail, scratch);
  }
}

// Returns the id of its parent.
int32_t ParseField(std::string_view message, Field& field) {
  constexpr size_t kUsualEntries = 2;
  int32_t parent = 0;
  for (proto::Reader reader(message); reader.Next();) {
    if (reader.Is(2)) field.name = reader.Text();
    if (reader.Is(3)) field.id = static_cast<int32_t>(reader.Integer());
    if (reader.Is(4)) parent = static_cast<int32_t>(reader.Integer());
    if (reader.Is(5)) field.type = reader.Text();
    if (reader.Is(6)) field.nullable = reader.Integer() != 0;
    if (reader.Is(10)) {
      field.metadata.reserve(kUsualEntries);
      reader.MapEntry(field.metadata);
    }
    reader.Keep(field.other);
  }
  return parent;
}

Status CheckFieldCount(size_t count) {
  if (count <= limits::kFields) return Status::OK();
  return Error(ErrorKind::kInvalidTable, "the schema has {} fields, and the limit is {}", count,
               limits::kFields);
}

// `depth` is 0 for a top-level field.
Status CheckPlace(const Field& field, size_t depth) {
  if (depth >= limits::kNesting) {
    return Error(ErrorKind::kInvalidTable, "field '{}' lies more than {} levels deep, the limit",
                 field.name, limits::kNesting);
  }
  if (field.id <= limits::kFieldId) return Status::OK();
  return Error(ErrorKind::kInvalidTable, "field '{}' has the id {}, and the limit is {}",
               field.name, field.id, limits::kFieldId);
}

Status CheckPlaces(const std::vector<Field>& fields, size_t depth) {
  for (const Field& field : fields) {
    ARROW_RETURN_NOT_OK(CheckPlace(field, depth));
    ARROW_RETURN_NOT_OK(CheckPlaces(field.children, depth + 1));
  }
  return Status::OK();
}

// Makes trees of fields that each name their parent.
class TreeBuilder {
 public:
  explicit TreeBuilder(size_t count) {
    constexpr size_t kLeastFieldsOfUsualColumn = 3;
    links_.reserve(count);
    fields_.reserve(count / kLeastFieldsOfUsualColumn);
  }

  Status Add(Field field, int32_t parent) {
    constexpr size_t kPartsOfVariable = 3;
    if (field.id < 0 || !IsUtf8(field.name) || !IsUtf8(field.type)) {
      return Corrupt("a field has a negative id, or a name or type that is not UTF-8");
    }
    // Writers list fields depth first, so a parent is nearly always on the path to the last field.
    while (!path_.empty() && path_.back()->id != parent) path_.pop_back();
    if (parent >= 0 && path_.empty() && !FindPath(parent)) {
      return Corrupt("field '{}' has no parent", field.name);
    }
    ARROW_RETURN_NOT_OK(CheckPlace(field, path_.size()));
    if (parent < 0 && field.is_struct()) field.children.reserve(kPartsOfVariable);
    std::vector<Field>& siblings = path_.empty() ? fields_ : path_.back()->children;
    links_.push_back({field.id, parent, static_cast<uint32_t>(siblings.size())});
    path_.push_back(&siblings.emplace_back(std::move(field)));
    return Status::OK();
  }

  Result<std::vector<Field>> Finish() {
    if (!std::ranges::is_sorted(links_, {}, &Link::id)) std::ranges::sort(links_, {}, &Link::id);
    const auto twice = std::ranges::adjacent_find(links_, {}, &Link::id);
    if (twice != links_.end()) return Corrupt("two fields have the id {}", twice->id);
    return std::move(fields_);
  }

 private:
  struct Link {
    int32_t id;
    int32_t parent;
    /// Among its siblings.
    uint32_t position;
  };

  // Leads `path_` from a top-level field to the one with this id.
  bool FindPath(int32_t id) {
    for (size_t next = link_by_id_.size(); next < links_.size(); ++next) {
      if (!link_by_id_.emplace(links_[next].id, links_[next]).second) return false;
    }
    const auto found = link_by_id_.find(id);
    if (found == link_by_id_.end()) return false;
    const Link link = found->second;
    if (link.parent >= 0 && !FindPath(link.parent)) return false;
    path_.push_back(&(path_.empty() ? fields_ : path_.back()->children)[link.position]);
    return true;
  }

  std::vector<Field> fields_;
  std::vector<Field*> path_;
  std::vector<Link> links_;
  /// Filled only when it is needed.
  std::unordered_map<int32_t, Link> link_by_id_;
};

}  // namespace

Result<TypePointer> LeafType(std::string_view lance_type) {
  if (const auto found = FixedSpellings().find(lance_type); found != FixedSpellings().end()) {
    return found->second;
  }
  std::string_view rest = lance_type;
  const std::string_view kind = TakePart(rest);
  if (kind == "timestamp") {
    const auto unit = std::ranges::find(kUnitNames, TakePart(rest)) - kUnitNames.begin();
    if (unit < kUnitNames.size()) {
      return arrow::timestamp(static_cast<arrow::TimeUnit::type>(unit),
                              std::string(rest == "-" ? "" : rest));
    }
  } else if (kind == "fixed_size_binary") {
    if (const int width = TakeNumber(rest); width > 0)
      return arrow::FixedSizeBinaryType::Make(width);
  } else if (kind == "decimal") {
    const int bits = TakeNumber(rest);
    const int precision = TakeNumber(rest);
    return arrow::DecimalType::Make(bits == 128 ? arrow::Type::DECIMAL128 : arrow::Type::DECIMAL256,
                                    precision, TakeNumber(rest));
  } else if (kind == "fixed_size_list" && !rest.starts_with(kind) && !rest.starts_with("dict")) {
    // "fixed_size_list:<items>:<size>"
    ARROW_ASSIGN_OR_RAISE(const TypePointer item, LeafType(rest.substr(0, rest.rfind(':'))));
    rest.remove_prefix(rest.rfind(':') + 1);
    const int size = TakeNumber(rest);
    if (size > 0 && item->byte_width() > 0 && size < INT32_MAX / 16 / item->byte_width()) {
      return arrow::fixed_size_list(item, size);
    }
  } else if (kind == "dict" && !rest.starts_with("dict")) {
    // "dict:<values>:<indices>:<ordered>"
    return LeafType(rest.substr(0, rest.rfind(':', rest.rfind(':') - 1)));
  }
  return Error(ErrorKind::kInvalidTable, "the Lance type '{}' is not supported", lance_type);
}

int DictionaryKeyBits(std::string_view lance_type) {
  if (!lance_type.starts_with("dict:")) return 0;
  const std::string_view keys = lance_type.substr(0, lance_type.rfind(':'));
  for (const int bits : {8, 16, 64}) {
    if (keys.ends_with(fmt::format("int{}", bits))) return bits;
  }
  return 32;
}

size_t CountFields(const std::vector<Field>& fields) {
  size_t count = 0;
  ForEachField(fields, [&](const Field&) { ++count; });
  return count;
}

Status CheckLimits(const std::vector<Field>& fields) {
  ARROW_RETURN_NOT_OK(CheckPlaces(fields, 0));
  return CheckFieldCount(CountFields(fields));
}

Result<Field> FromArrow(const arrow::Field& field) { return Convert(field, 0); }

Result<std::shared_ptr<arrow::Field>> ToArrow(const Field& field) {
  arrow::FieldVector children;
  for (const Field& child : field.children) {
    ARROW_ASSIGN_OR_RAISE(children.emplace_back(), ToArrow(child));
  }
  TypePointer type;
  if (field.is_struct()) {
    type = arrow::struct_(children);
  } else if (field.is_list() && children.size() == 1) {
    type =
        field.type.starts_with("large") ? arrow::large_list(children[0]) : arrow::list(children[0]);
  } else {
    ARROW_ASSIGN_OR_RAISE(type, At(field.name, LeafType(field.type)));
    // Its columns would be taken for those of its neighbours.
    if (!children.empty())
      return Corrupt("{}: the type '{}' has no members", field.name, field.type);
  }
  std::shared_ptr<arrow::KeyValueMetadata> metadata;
  for (const auto& [key, value] : field.metadata) {
    if (key.starts_with(kEncodingKeyPrefix)) continue;
    if (!metadata) metadata = std::make_shared<arrow::KeyValueMetadata>();
    metadata->Append(key, value);
  }
  return arrow::field(field.name, std::move(type), field.nullable, std::move(metadata));
}

void WriteFields(proto::Writer& message, uint32_t number, const std::vector<Field>& fields,
                 FieldDetail detail) {
  std::string scratch;
  for (const Field& field : fields) WriteTree(message, number, field, -1, detail, scratch);
}

Result<std::vector<Field>> ParseFields(const std::vector<std::string_view>& messages) {
  ARROW_RETURN_NOT_OK(CheckFieldCount(messages.size()));
  return proto::Parse("the schema", [&]() -> Result<std::vector<Field>> {
    TreeBuilder builder(messages.size());
    for (const std::string_view message : messages) {
      Field field{.id = 0, .nullable = false};
      const int32_t parent = ParseField(message, field);
      ARROW_RETURN_NOT_OK(builder.Add(std::move(field), parent));
    }
    return builder.Finish();
  });
}

}  // namespace lance_nd::file
