#include "sql/syntax/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "sql/syntax/source.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {
namespace {

using TokenKind = Token::Kind;

// Longer symbols come before their prefixes.
constexpr auto kSymbols = std::to_array<std::string_view>(
    {",",  "(",  ")", ".", "==", "=", "<=", "<>", "<", ">=", ">",  "!~*", "!~",
     "!=", "~*", "~", "+", "-",  "*", "/",  "%",  "[", "]",  "||", "::",  ";"});

bool IsWordStart(char c) {
  return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || !IsAsciiByte(c);
}

bool IsWordPart(char c) { return IsWordStart(c) || IsDigit(c) || c == '@' || c == '$' || c == '#'; }

bool IsHexDigit(char c) { return IsDigit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  Result<std::vector<Token>> Run() {
    std::vector<Token> tokens;
    while (true) {
      ARROW_RETURN_NOT_OK(SkipBlanks());
      start_ = next_;
      if (tokens.size() > kMaxTokens) {
        return Fail(fmt::format("the predicate has more than {} tokens", kMaxTokens));
      }
      ARROW_ASSIGN_OR_RAISE(const TokenKind kind, Scan());
      tokens.push_back(
          {kind, static_cast<uint32_t>(start_), source_.substr(start_, next_ - start_)});
      if (kind == TokenKind::kEnd) return tokens;
    }
  }

 private:
  char Peek(size_t ahead = 0) const {
    return next_ + ahead < source_.size() ? source_[next_ + ahead] : '\0';
  }
  bool Sees(std::string_view text) const { return source_.substr(next_).starts_with(text); }

  Status Fail(std::string_view message) const {
    return Locate(InvalidArgument("{}", message), source_, start_);
  }

  Status SkipBlanks() {
    while (true) {
      if (Peek() == ' ' || (Peek() >= '\t' && Peek() <= '\r')) {
        ++next_;
      } else if (Sees("--")) {
        next_ = std::min(source_.find('\n', next_), source_.size());
      } else if (Sees("/*")) {
        ARROW_RETURN_NOT_OK(SkipComment());
      } else {
        return Status::OK();
      }
    }
  }

  Status SkipComment() {
    start_ = next_;
    if (Sees("/*!")) return Fail("some SQL dialects run what follows /*!; put a space after /*");
    int64_t depth = 0;
    do {
      if (next_ >= source_.size()) return Fail("this comment is not closed");
      const int step = Sees("/*") ? 1 : Sees("*/") ? -1 : 0;
      depth += step;
      next_ += step == 0 ? 1 : 2;
    } while (depth > 0);
    return Status::OK();
  }

  Result<TokenKind> Scan() {
    if (next_ == source_.size()) return TokenKind::kEnd;
    const char first = Peek();
    if (first == '\'' || first == '"') return ScanQuoted(TokenKind::kString);
    if (first == '`') return ScanQuoted(TokenKind::kQuotedName);
    if (Sees("x'") || Sees("X'")) return ScanBytes();
    if (IsDigit(first) || (first == '.' && IsDigit(Peek(1)))) return ScanNumber();
    if (IsWordStart(first)) {
      while (IsWordPart(Peek())) ++next_;
      return TokenKind::kWord;
    }
    for (const std::string_view symbol : kSymbols) {
      if (Sees(symbol)) {
        next_ += symbol.size();
        return TokenKind::kSymbol;
      }
    }
    const std::string_view hint = first == '&' || first == '|' || first == '!'
                                      ? "; conditions are joined with AND, OR and NOT"
                                      : "; a name with such characters goes in `backticks`";
    return Fail(fmt::format("unexpected character '{}'{}", Printable({&first, 1}), hint));
  }

  Result<TokenKind> ScanQuoted(TokenKind kind) {
    const char quote = Peek();
    // A doubled quote reads as the end of one piece and the start of the next.
    while (Peek() == quote) {
      const size_t end = source_.find(quote, next_ + 1);
      if (end == std::string_view::npos) return Fail(fmt::format("this {} is not closed", quote));
      next_ = end + 1;
    }
    return kind;
  }

  Result<TokenKind> ScanBytes() {
    next_ += 2;
    while (IsHexDigit(Peek()) && IsHexDigit(Peek(1))) next_ += 2;
    if (Peek() != '\'') return Fail("a byte string holds pairs of hexadecimal digits");
    ++next_;
    return TokenKind::kBytes;
  }

  void SkipDigits() {
    while (IsDigit(Peek()) || (Peek() == '_' && IsDigit(source_[next_ - 1]) && IsDigit(Peek(1)))) {
      ++next_;
    }
  }

  Result<TokenKind> ScanNumber() {
    SkipDigits();
    if (Peek() == '.') {
      ++next_;
      SkipDigits();
    }
    const size_t sign = Peek(1) == '+' || Peek(1) == '-' ? 1 : 0;
    if ((Peek() == 'e' || Peek() == 'E') && IsDigit(Peek(1 + sign))) {
      next_ += 1 + sign;
      SkipDigits();
    }
    if (IsWordPart(Peek()) || Peek() == '.') {
      return Fail("this is not a number; a name that starts with a digit goes in `backticks`");
    }
    return TokenKind::kNumber;
  }

  std::string_view source_;
  size_t start_ = 0;
  size_t next_ = 0;
};

}  // namespace

bool Token::Is(std::string_view text) const {
  if (kind == TokenKind::kSymbol) return spelling == text;
  return kind == TokenKind::kWord && spelling.size() == text.size() &&
         AsciiToLower(spelling) == text;
}

std::string Token::Value() const {
  std::string value;
  if (kind == TokenKind::kString || kind == TokenKind::kQuotedName) {
    value.reserve(spelling.size() - 2);
    for (size_t i = 1; i + 1 < spelling.size(); i += spelling[i] == spelling[0] ? 2 : 1) {
      value += spelling[i];
    }
  } else if (kind == TokenKind::kBytes) {
    for (size_t i = 2; i + 1 < spelling.size(); i += 2) {
      uint8_t byte = 0;
      std::from_chars(&spelling[i], &spelling[i + 2], byte, 16);
      value += static_cast<char>(byte);
    }
  } else {
    value = spelling;
    if (kind == TokenKind::kNumber) std::erase(value, '_');
  }
  return value;
}

Result<std::vector<Token>> Tokenize(std::string_view source) {
  if (source.size() > kMaxTextBytes) {
    return InvalidArgument("the predicate is longer than {} MiB", kMaxTextBytes >> 20U);
  }
  for (size_t offset = 0; offset < source.size();) {
    const size_t size = IsAsciiByte(source[offset]) ? 1 : CharacterSize(source.substr(offset));
    if (size == 0) return Locate(InvalidArgument("this is not valid UTF-8"), source, offset);
    offset += size;
  }
  return Lexer(source).Run();
}

}  // namespace lance_nd::sql
