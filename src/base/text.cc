#include "base/text.h"

#include <algorithm>

#include <arrow/util/utf8.h>
#include <fmt/core.h>

#include "base/bytes.h"

namespace lance_nd {

bool IsAscii(std::string_view text) {
  const ByteSpan bytes = AsBytes(text);
  uint64_t all = 0;
  size_t i = 0;
  // Groups of a fixed size become vector instructions.
  for (constexpr size_t kGroup = 128; i + kGroup <= bytes.size(); i += kGroup) {
#pragma GCC unroll 16
    for (size_t word = 0; word < kGroup; word += 8) all |= Load<uint64_t>(&bytes[i + word]);
  }
  for (; i + 8 <= bytes.size(); i += 8) all |= Load<uint64_t>(&bytes[i]);
  for (; i < bytes.size(); ++i) all |= bytes[i];
  return (all & 0x8080808080808080) == 0;
}

bool IsUtf8(std::string_view text) {
  if (IsAscii(text)) return true;
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\n\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view Clipped(std::string_view text, size_t most_bytes) {
  constexpr int kMostContinuationBytes = 3;
  for (int i = 0; i < kMostContinuationBytes && most_bytes > 0 && most_bytes < text.size(); ++i) {
    if (IsContinuationByte(text[most_bytes])) --most_bytes;
  }
  return text.substr(0, most_bytes);
}

size_t CharacterSize(std::string_view text) {
  for (size_t size = 1; size <= 4; ++size) {
    if (IsUtf8(text.substr(0, size))) return size;
  }
  return 0;
}

std::string EscapeInvalidUtf8(std::string_view text) {
  if (IsUtf8(text)) return std::string(text);
  std::string repaired;
  while (!text.empty()) {
    const size_t size = CharacterSize(text);
    repaired += size > 0 ? text.substr(0, size) : fmt::format("%{:02X}", uint8_t(text[0]));
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return repaired;
}

}  // namespace lance_nd
