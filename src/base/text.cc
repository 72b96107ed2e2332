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
    if (static_cast<uint8_t>(text[most_bytes]) >> 6U == 0b10) --most_bytes;
  }
  return text.substr(0, most_bytes);
}

std::string EscapeInvalidUtf8(std::string_view text) {
  if (IsUtf8(text)) return std::string(text);
  std::string repaired;
  while (!text.empty()) {
    size_t length = 1;
    while (length <= 4 && !IsUtf8(text.substr(0, length))) ++length;
    if (length <= 4) {
      repaired += text.substr(0, length);
    } else {
      repaired += fmt::format("%{:02X}", static_cast<uint8_t>(text[0]));
      length = 1;
    }
    text.remove_prefix(length);
  }
  return repaired;
}

}  // namespace lance_nd
