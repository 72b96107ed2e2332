#include "file/proto.h"

namespace lance_nd::proto {

const std::string* Get(const StringMap& map, std::string_view key) {
  for (const auto& [name, value] : map) {
    if (name == key) return &value;
  }
  return nullptr;
}

void Set(StringMap& map, std::string_view key, std::string_view value) {
  for (auto& entry : map) {
    if (entry.first == key) {
      entry.second = value;
      return;
    }
  }
  map.emplace_back(key, value);
}

void Unset(StringMap& map, std::string_view key) {
  std::erase_if(map, [&](const auto& entry) { return entry.first == key; });
}

void Write(Writer& message, uint32_t number, const StringMap& map) {
  for (const auto& [key, value] : map) {
    Writer entry(message, number);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
}

void Reader::MapEntry(StringMap& out) {
  std::string_view key;
  std::string_view value;
  for (Reader entry(Text()); entry.Next();) {
    if (entry.Is(1)) key = entry.Text();
    if (entry.Is(2)) value = entry.Text();
  }
  out.emplace_back(key, value);
}

std::string_view TextField(std::string_view message, uint32_t number) {
  std::string_view text;
  for (Reader reader(message); reader.Next(number);) text = reader.Text();
  return text;
}

uint64_t IntegerField(std::string_view message, uint32_t number) {
  uint64_t value = 0;
  for (Reader reader(message); reader.Next(number);) value = reader.Integer();
  return value;
}

}  // namespace lance_nd::proto
