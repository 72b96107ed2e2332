#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"

namespace lance_nd::sql {

struct Token {
  enum class Kind : uint8_t { kEnd, kWord, kQuotedName, kString, kBytes, kNumber, kSymbol };

  Kind kind;
  uint32_t offset;
  /// As in the source, with any quotes.
  std::string_view spelling;

  /// Whether this is the keyword (given in lower case) or the symbol.
  bool Is(std::string_view text) const;
  /// What a name, string, number or byte string stands for.
  std::string Value() const;
};

/// The last token is `kEnd`.
Result<std::vector<Token>> Tokenize(std::string_view source);

}  // namespace lance_nd::sql
