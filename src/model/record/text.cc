#include "model/record/text.h"

#include <cstdint>

namespace lance_nd::netcdf {
namespace {

struct Sequence {
  size_t size;
  bool valid;
};

/// The character at the start of `bytes`, or as much as could have begun one.
Sequence FirstSequence(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {1, true};
  if (lead < 0xC2 || lead > 0xF4) return {1, false};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xBF) {
    if (i == bytes.size()) return {i, false};
    const auto byte = static_cast<uint8_t>(bytes[i]);
    if (byte < low || byte > high) return {i, false};
  }
  return {size, true};
}

}  // namespace

std::string ToUtf8(std::string_view bytes) {
  if (IsAscii(bytes)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const Sequence sequence = FirstSequence(bytes);
    text += sequence.valid ? bytes.substr(0, sequence.size) : "\uFFFD";
    bytes.remove_prefix(sequence.size);
  }
  return text;
}

void AppendLatin1AsUtf8(std::string_view latin1, std::string& out) {
  for (const char character : latin1) {
    const auto code = static_cast<uint8_t>(character);
    if (code >= 0x80) out += static_cast<char>(0xC0 + code / 64);
    out += static_cast<char>(code >= 0x80 ? 0x80 + code % 64 : code);
  }
}

std::optional<std::string> Utf8ToLatin1(std::string_view utf8) {
  std::string latin1;
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<uint8_t>(utf8[i]);
    if (lead < 0x80) {
      latin1 += utf8[i];
      continue;
    }
    if (lead > 0xC3 || ++i == utf8.size()) return std::nullopt;
    latin1 += static_cast<char>(lead % 4 * 64 + static_cast<uint8_t>(utf8[i]) % 64);
  }
  return latin1;
}

std::string UniqueNames::Take(std::string_view wanted) {
  std::string name = ToUtf8(wanted);
  const size_t stem = name.size();
  auto [first, is_free] = last_numbers_.try_emplace(name, 1);
  for (int& number = first->second; !is_free; is_free = last_numbers_.try_emplace(name, 1).second) {
    name.resize(stem);
    name += '_' + std::to_string(++number);
  }
  return name;
}

}  // namespace lance_nd::netcdf
