#include "model/columns.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/limits.h"
#include "base/text.h"
#include "file/encodings/encoding_options.h"

namespace lance_nd::model {
namespace {

constexpr std::string_view kFormatKey = "lance_nd:format";
constexpr std::string_view kStatsKey = "lance_nd:stats";
constexpr std::string_view kDefaultsPrefix = "lance_nd.column_defaults.";

bool Says(const proto::StringMap& metadata, std::string_view key, std::string_view value) {
  const std::string* found = proto::Get(metadata, key);
  return found != nullptr && *found == value;
}

file::Field Extension(std::string name, std::string_view extension) {
  file::Field field{.name = std::move(name), .type = "struct"};
  proto::Set(field.metadata, kExtensionNameKey, extension);
  proto::Set(field.metadata, kExtensionMetadataKey, kExtensionMetadata);
  return field;
}

file::Field ListOf(std::string_view name, std::string item_type) {
  return {.name = std::string(name),
          .type = "list",
          .nullable = false,
          .children = {{.name = "item", .type = std::move(item_type), .nullable = false}}};
}

bool IsExtensionVersionOne(const file::Field& column) {
  const std::string* found = proto::Get(column.metadata, kExtensionMetadataKey);
  std::string text = found == nullptr ? "" : *found;
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n' || c == '\t'; });
  constexpr std::string_view kVersion = R"("version":)";
  const size_t position = text.find(kVersion);
  if (position == std::string::npos) return true;
  const std::string_view rest = std::string_view(text).substr(position + kVersion.size());
  return rest.starts_with("1}") || rest.starts_with("1,");
}

bool HasList(const file::Field& column, std::string_view name, std::string_view item_type) {
  const file::Field* list = FindChild(column, name);
  return list != nullptr && list->type.starts_with("list") && list->children.size() == 1 &&
         (item_type.empty() ||
          (list->children[0].type == item_type && list->children[0].is_leaf()));
}

// An empty struct, which has no leaf to tell how many there are, can be no value.
bool EndsInLeaves(const file::Field& field) {
  return field.children.empty() ? field.is_leaf()
                                : std::ranges::all_of(field.children, EndsInLeaves);
}

bool HasSoundAttributes(const file::Field& attrs) {
  return attrs.is_struct() && std::ranges::all_of(attrs.children, [](const file::Field& attribute) {
           return IsUtf8(LogicalName(attribute));
         });
}

bool IsWellFormed(const file::Field& column) {
  if (column.name == kMemoryColumn || column.name == kStampColumn)
    return column.is_leaf() && column.type == "uint64";
  if (column.name == kPlainColumn || column.name == kCorrectedColumn)
    return column.is_leaf() && column.type == "bool";
  if (column.name.starts_with(kStatsPrefix)) return column.children.empty() || column.is_struct();
  if (column.name != kGlobalAttrs && !IsVariable(column)) return true;
  if (!column.is_struct() || !IsExtensionVersionOne(column)) return false;
  if (column.name == kGlobalAttrs) return HasSoundAttributes(column);
  const file::Field* attrs = FindChild(column, kAttrs);
  return HasList(column, kValues, "") && HasList(column, kDimNames, "string") &&
         HasList(column, kDimSizes, "uint32") && EndsInLeaves(ValueField(column)) &&
         IsUtf8(LogicalName(column)) && (attrs == nullptr || HasSoundAttributes(*attrs));
}

}  // namespace

file::Schema NewSchema(bool has_stats, bool is_raw) {
  file::Schema schema;
  proto::Set(schema.metadata, kFormatKey, "1");
  if (has_stats) MarkHasStats(schema);
  if (is_raw) proto::Set(schema.metadata, kRawKey, "true");
  return schema;
}

Status CheckLayout(const file::Schema& schema, std::string_view uri) {
  if (!Says(schema.metadata, kFormatKey, "1")) {
    return Error(ErrorKind::kInvalidTable,
                 "{} is a Lance table, but not a lance-nd one: its {} is not 1", uri, kFormatKey);
  }
  for (const file::Field& column : schema.fields) {
    if (IsWellFormed(column)) continue;
    return Error(ErrorKind::kInvalidTable, "{}: the column '{}' is not {}; drop it with Lance", uri,
                 column.name,
                 IsVariable(column) ? "an nd-arrow array of version 1"
                                    : "of the type that its name is reserved for");
  }
  return Status::OK();
}

bool HasStats(const file::Schema& schema) { return Says(schema.metadata, kStatsKey, "true"); }

void MarkHasStats(file::Schema& schema) { proto::Set(schema.metadata, kStatsKey, "true"); }

bool IsRawTable(const file::Schema& schema) { return Says(schema.metadata, kRawKey, "true"); }

proto::StringMap EncodingOf(const file::Field& leaf) {
  proto::StringMap keys = leaf.metadata;
  std::erase_if(
      keys, [](const auto& entry) { return !entry.first.starts_with(file::kEncodingKeyPrefix); });
  return keys;
}

Result<proto::StringMap> ColumnDefaults(const file::Schema& schema) {
  proto::StringMap keys;
  for (const auto& [key, value] : schema.metadata) {
    if (key.starts_with(kDefaultsPrefix))
      keys.emplace_back(key.substr(kDefaultsPrefix.size()), value);
  }
  std::ranges::sort(keys);
  if (const Status status = file::EncodingOptions().Apply(keys); !status.ok()) {
    return Error(ErrorKind::kInvalidTable, "the table's column defaults: {}", status.message());
  }
  return keys;
}

void ReplaceColumnDefaults(const proto::StringMap& keys, file::Schema& schema) {
  std::erase_if(schema.metadata,
                [](const auto& entry) { return entry.first.starts_with(kDefaultsPrefix); });
  for (const auto& [key, value] : keys) {
    proto::Set(schema.metadata, std::string(kDefaultsPrefix) + key, value);
  }
}

bool IsReservedName(std::string_view name) {
  return name == kGlobalAttrs || name.starts_with(kStatsPrefix);
}

bool IsVariable(const file::Field& column) {
  return Says(column.metadata, kExtensionNameKey, kVariableExtension) &&
         !IsReservedName(column.name);
}

const std::string& LogicalName(const file::Field& field) {
  const std::string* name = proto::Get(field.metadata, kNameKey);
  return name == nullptr ? field.name : *name;
}

bool HoldsRawValues(const file::Field& column) { return Says(column.metadata, kRawKey, "true"); }

bool IsWidened(const file::Field& column) { return Says(column.metadata, kWidenedKey, "true"); }

bool IsSibling(const file::Field& field) {
  return std::ranges::count(field.name, '@') > std::ranges::count(LogicalName(field), '@');
}

std::string EscapeColumnName(std::string_view name) {
  constexpr std::array<std::string_view, 7> kLanceNames = {"_rowid",
                                                           "_rowaddr",
                                                           "_rowoffset",
                                                           "_row_created_at_version",
                                                           "_row_last_updated_at_version",
                                                           "_distance",
                                                           "_score"};
  const bool is_reserved = IsReservedName(name) || std::ranges::count(kLanceNames, name) > 0;
  std::string escaped;
  for (const char c : name) {
    if (c == '.' || c == '`' || (is_reserved && escaped.empty())) {
      escaped += fmt::format("%{:02X}", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

void MarkField(file::Field& field, std::string_view logical_name, bool raw) {
  if (field.name != logical_name) proto::Set(field.metadata, kNameKey, logical_name);
  if (raw) proto::Set(field.metadata, kRawKey, "true");
}

Result<file::Field> NewVariableColumn(std::string name,
                                      const std::shared_ptr<arrow::DataType>& type) {
  file::Field column = Extension(std::move(name), kVariableExtension);
  const arrow::Field values(std::string(kValues), arrow::list(type), false);
  ARROW_ASSIGN_OR_RAISE(column.children.emplace_back(), file::FromArrow(values));
  column.children.push_back(ListOf(kDimNames, "string"));
  column.children.push_back(ListOf(kDimSizes, "uint32"));
  return column;
}

file::Field NewGlobalAttrsColumn() {
  return Extension(std::string(kGlobalAttrs), kGlobalAttrsExtension);
}

file::Field NewStatsColumn(const file::Field& variable) {
  const std::string& type = ValueField(variable).type;
  return {.name = StatsColumnName(variable.name),
          .type = "struct",
          .children = {{.name = "min", .type = type}, {.name = "max", .type = type}}};
}

file::Field NewMemoryColumn() { return {.name = std::string(kMemoryColumn), .type = "uint64"}; }

file::Field NewPlainColumn() { return {.name = std::string(kPlainColumn), .type = "bool"}; }

file::Field NewCorrectedColumn() { return {.name = std::string(kCorrectedColumn), .type = "bool"}; }

file::Field NewStampColumn() { return {.name = std::string(kStampColumn), .type = "uint64"}; }

const file::Field* FindChild(const file::Field& parent, std::string_view name) {
  const auto found = std::ranges::find(parent.children, name, &file::Field::name);
  return found == parent.children.end() ? nullptr : &*found;
}

file::Field* FindChild(file::Field& parent, std::string_view name) {
  return const_cast<file::Field*>(FindChild(std::as_const(parent), name));
}

std::optional<int64_t> CellLength(std::span<const int64_t> shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t length = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(length, size, &length) || length > limits::kValues) return {};
  }
  return length;
}

const file::Field& ValueField(const file::Field& variable) {
  return FindChild(variable, kValues)->children[0];
}

}  // namespace lance_nd::model
