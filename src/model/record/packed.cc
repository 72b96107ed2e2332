#include "model/record/packed.h"

namespace lance_nd::netcdf {

std::string_view PackedReader::Values(const File& file, TypeId type, int64_t count) {
  if (const std::optional<size_t> size = PlainSize(file, type)) {
    return Take(SaturatingProduct(count, *size));
  }
  const std::string_view start = rest_;
  for (int64_t i = 0; i < count && ok_; ++i) {
    if (type == kString) {
      String();
    } else if (const UserType& user = file.user_type(type);
               user.type_class == UserType::Class::kVlen) {
      Values(file, user.base, Count());
    } else {
      for (const auto& member : user.members) Values(file, member.type, member.Count());
    }
  }
  return start.substr(0, start.size() - rest_.size());
}

void AppendPackedString(std::optional<std::string_view> text, std::string& packed) {
  packed += BytesOf(text ? static_cast<uint32_t>(text->size()) : kNullString);
  if (text) packed += *text;
}

std::optional<int64_t> CountPacked(const File& file, TypeId type, std::string_view packed) {
  if (const std::optional<size_t> size = PlainSize(file, type)) {
    if (*size == 0 || packed.size() % *size != 0) return std::nullopt;
    return packed.size() / *size;
  }
  int64_t count = 0;
  for (PackedReader reader(packed); !reader.done(); ++count) {
    if (reader.Values(file, type, 1).empty() || !reader.ok()) return std::nullopt;
  }
  return count;
}

std::optional<size_t> PlainSize(const File& file, TypeId type) {
  type = file.Underlying(type);
  if (type < kString) return WidthOf(type);
  if (type == kString || file.user_type(type).type_class != UserType::Class::kOpaque) {
    return std::nullopt;
  }
  return file.user_type(type).size;
}

size_t MemorySize(const File& file, TypeId type) {
  if (const std::optional<size_t> size = PlainSize(file, type)) return *size;
  if (type == kString) return sizeof(char*);
  const UserType& user = file.user_type(type);
  return user.type_class == UserType::Class::kVlen ? sizeof(size_t) + sizeof(void*) : user.size;
}

}  // namespace lance_nd::netcdf
