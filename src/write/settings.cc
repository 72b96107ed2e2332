#include "write/settings.h"

#include "base/text.h"
#include "file/encodings/encoding_options.h"
#include "model/columns.h"

namespace lance_nd::write {
namespace {

constexpr std::string_view kTargetKey = "lance_nd:target_fragment_bytes";

std::string SortKeyName(bool is_lexical, size_t position) {
  return fmt::format("lance_nd:{}.{}", is_lexical ? "order_by" : "sort_by", position);
}

}  // namespace

Result<file::Schema> NewTableSchema(const WriteOptions& options) {
  file::Schema schema = model::NewSchema(options.stats, options.raw);
  ARROW_ASSIGN_OR_RAISE(const auto defaults, EncodingKeys(options.column_defaults));
  model::ReplaceColumnDefaults(defaults, schema);
  return schema;
}

Result<proto::StringMap> EncodingKeys(const ColumnOptions& options) {
  if (options.compression_level && options.compression != "zstd") {
    return InvalidArgument("a compression level needs the compression zstd");
  }
  proto::StringMap keys;
  const auto add = [&](std::string_view key, const auto& value) {
    if (value) keys.emplace_back(key, fmt::format("{}", *value));
  };
  add(file::kByteStreamSplitKey, options.byte_stream_split);
  add(file::kCompressionKey, options.compression);
  add(file::kCompressionLevelKey, options.compression_level);
  add(file::kRleThresholdKey, options.rle_threshold);
  add(file::kStructuralEncodingKey, options.structural_encoding);
  ARROW_RETURN_NOT_OK(file::EncodingOptions().Apply(keys));
  return keys;
}

int64_t TargetBytes(const table::Manifest& manifest, int64_t wanted) {
  if (wanted != kTablesFragmentBytes) return wanted;
  const std::string* stored = proto::Get(manifest.table_metadata, kTargetKey);
  const int64_t bytes = stored == nullptr ? -1 : ParseNumber<int64_t>(*stored).value_or(-1);
  return bytes < 0 ? kDefaultFragmentBytes : bytes;
}

void RememberTarget(int64_t bytes, table::Manifest& manifest) {
  if (bytes == kDefaultFragmentBytes) return proto::Unset(manifest.table_metadata, kTargetKey);
  proto::Set(manifest.table_metadata, kTargetKey, std::to_string(bytes));
}

SortOrder OrderOf(const table::Manifest& manifest) {
  SortOrder order{.is_lexical =
                      proto::Get(manifest.table_metadata, SortKeyName(true, 0)) != nullptr};
  while (const std::string* key = proto::Get(manifest.table_metadata,
                                             SortKeyName(order.is_lexical, order.keys.size()))) {
    order.keys.push_back(*key);
  }
  return order;
}

void RememberOrder(const SortOrder& order, table::Manifest& manifest) {
  const SortOrder before = OrderOf(manifest);
  if (before.keys == order.keys && before.is_lexical == order.is_lexical) return;
  for (size_t position = 0; position < before.keys.size(); ++position) {
    proto::Unset(manifest.table_metadata, SortKeyName(before.is_lexical, position));
  }
  for (size_t position = 0; position < order.keys.size(); ++position) {
    proto::Set(manifest.table_metadata, SortKeyName(order.is_lexical, position),
               order.keys[position]);
  }
}

}  // namespace lance_nd::write
