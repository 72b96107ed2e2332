#include "nd/settings.h"

#include "base/text.h"
#include "lance_nd/writer.h"

namespace lance_nd::nd {
namespace {

constexpr std::string_view kTargetKey = "lance_nd:target_fragment_bytes";

std::string SortKeyName(bool is_lexical, size_t position) {
  return fmt::format("lance_nd:{}.{}", is_lexical ? "order_by" : "sort_by", position);
}

}  // namespace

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

}  // namespace lance_nd::nd
