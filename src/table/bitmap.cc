#include "table/bitmap.h"

#include <memory>

#include <roaring/roaring.h>

namespace lance_nd::table {
namespace {

using Bitmap = std::unique_ptr<roaring_bitmap_t, void (*)(const roaring_bitmap_t*)>;

}  // namespace

Result<std::vector<uint32_t>> ParseBitmap(ByteSpan content, size_t most) {
  const Bitmap bitmap(roaring_bitmap_portable_deserialize_safe(
                          reinterpret_cast<const char*>(content.data()), content.size()),
                      roaring_bitmap_free);
  if (!bitmap) return Status::Invalid("it is not a Roaring bitmap");
  // Iterated with a bound, since a damaged bitmap may hold more members than it counts.
  struct Collected {
    std::vector<uint32_t> members;
    size_t limit;
  } collected{.limit = most};
  roaring_iterate(
      bitmap.get(),
      [](uint32_t member, void* state) {
        auto& [members, limit] = *static_cast<Collected*>(state);
        members.push_back(member);
        return members.size() <= limit;
      },
      &collected);
  if (collected.members.size() > most)
    return Status::Invalid("it has more entries than the ", most, " that are possible");
  return std::move(collected.members);
}

std::string SerializeBitmap(std::span<const uint32_t> members) {
  const Bitmap bitmap(roaring_bitmap_of_ptr(members.size(), members.data()), roaring_bitmap_free);
  std::string content(roaring_bitmap_portable_size_in_bytes(bitmap.get()), '\0');
  roaring_bitmap_portable_serialize(bitmap.get(), content.data());
  return content;
}

}  // namespace lance_nd::table
