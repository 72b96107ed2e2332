#include "store/percent_coding.h"

#include <arrow/util/uri.h>
#include <fmt/core.h>

#include "base/text.h"

namespace lance_nd::store {

std::string PercentEncode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const bool stays = IsLetterOrDigit(c) || c == '-' || c == '.' || c == '_' || c == '~' ||
                       kept.find(c) != std::string_view::npos;
    encoded += stays ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

std::string PercentDecode(std::string_view text) { return arrow::util::UriUnescape(text); }

}  // namespace lance_nd::store
