#include "file/proto.h"

#include <array>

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
  std::array<std::string_view, 2> parts;
  for (Reader entry(Text()); entry.Next();) {
    // Without NDEBUG, protozero forgets the number once the value is read.
    if (const uint32_t number = entry.number(); number <= parts.size()) {
      parts[number - 1] = entry.Text();
    } else {
      entry.Skip();
    }
  }
  out.emplace_back(parts[0], parts[1]);
}

std::string_view TextField(std::string_view message, uint32_t number) {
  std::string_view text;
  for (Reader reader(message); reader.Next();) {
    if (reader.number() == number) {
      text = reader.Text();
    } else {
      reader.Skip();
    }
  }
  return text;
}

uint64_t IntegerField(std::string_view message, uint32_t number) {
  uint64_t value = 0;
  for (Reader reader(message); reader.Next();) {
    if (reader.number() == number) {
      value = reader.Integer();
    } else {
      reader.Skip();
    }
  }
  return value;
}

}  // namespace lance_nd::proto
