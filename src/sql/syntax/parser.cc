#include <algorithm>
#include <chrono>
#include <initializer_list>
#include <utility>

#include <arrow/compute/expression.h>

#include "model/time/time_units.h"
#include "sql/syntax/lexer.h"
#include "sql/syntax/source.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;

/// How tightly an operator binds. The order is Lance's, in which || binds like *.
enum Precedence { kNone, kOr, kAnd, kNot, kIs, kLike, kCompare, kSum, kProduct, kPostfix };

bool IsOneOf(const Token& token, std::initializer_list<std::string_view> texts) {
  return std::ranges::any_of(texts, [&](std::string_view text) { return token.Is(text); });
}

/// Precedence climbing. The first error is kept and the input then reads as ended, so that every
/// rule unwinds without checks of its own.
class Parser {
 public:
  Parser(std::string_view source, std::vector<Token> tokens)
      : source_(source), tokens_(std::move(tokens)) {}

  Result<Syntax> Run() {
    if (Peek().kind == Token::Kind::kEnd) return InvalidArgument("the predicate is empty");
    Syntax syntax = Expression();
    Accept(";");
    if (Peek().kind != Token::Kind::kEnd) FailExpecting("an operator or the end");
    ARROW_RETURN_NOT_OK(error_);
    return syntax;
  }

  Result<NamedSyntax> RunNamed() {
    NamedSyntax named{Expression()};
    named.expression = Trimmed(source_.substr(0, Peek().offset));
    named.name = named.expression;
    if (Accept("as")) {
      if (Peek().kind == Token::Kind::kEnd || Peek().kind == Token::Kind::kSymbol) {
        FailExpecting("a name");
      }
      named.name = Take().Value();
    }
    if (Peek().kind != Token::Kind::kEnd) FailExpecting("an operator, AS or the end");
    ARROW_RETURN_NOT_OK(error_);
    return named;
  }

 private:
  const Token& Peek(size_t ahead = 0) const {
    return error_.ok() && next_ + ahead < tokens_.size() ? tokens_[next_ + ahead] : tokens_.back();
  }

  const Token& Take() {
    const Token& token = Peek();
    ++next_;
    return token;
  }

  bool Accept(std::string_view text) {
    const bool found = Peek().Is(text);
    if (found) ++next_;
    return found;
  }

  void Expect(std::string_view text) {
    if (!Accept(text)) FailExpecting(fmt::format("'{}'", text));
  }

  void Fail(std::string_view message, size_t offset) {
    if (error_.ok()) error_ = Locate(InvalidArgument("{}", message), source_, offset);
  }

  void FailExpecting(std::string_view expected) {
    const Token& found = Peek();
    Fail(fmt::format("expected {}, found {}", expected,
                     found.kind == Token::Kind::kEnd ? "the end" : Printable(found.spelling)),
         found.offset);
  }

  void FailTooDeep(size_t offset) {
    Fail(fmt::format("the predicate is nested more than {} levels deep", kMaxNesting), offset);
  }

  static Syntax Leaf(Kind kind, uint32_t offset, std::string text = "") {
    return {.kind = kind, .offset = offset, .text = std::move(text)};
  }

  void Add(Syntax& parent, Syntax&& child) {
    parent.height = std::max(parent.height, child.height + 1);
    if (parent.height > kMaxNesting) FailTooDeep(parent.offset);
    parent.children.push_back(std::move(child));
  }

  /// Makes `operand` the first child of a new node in its place.
  void Wrap(Syntax& operand, Kind kind, uint32_t offset, std::string_view text = "") {
    Syntax parent = Leaf(kind, offset, std::string(text));
    Add(parent, std::move(operand));
    operand = std::move(parent);
  }

  Precedence NextPrecedence() const {
    const Token& token = Peek(Peek().Is("not") ? 1 : 0);
    if (IsOneOf(token, {"in", "between"})) return kCompare;
    if (IsOneOf(token, {"like", "ilike"})) return kLike;
    if (Peek().Is("not") || IsOneOf(token, {",", ")"})) return kNone;
    if (token.Is("or")) return kOr;
    if (token.Is("and")) return kAnd;
    if (token.Is("is")) return kIs;
    if (IsOneOf(token, {"=", "==", "!=", "<>", "<", "<=", ">", ">=", "~", "~*", "!~", "!~*"})) {
      return kCompare;
    }
    if (IsOneOf(token, {"+", "-"})) return kSum;
    if (IsOneOf(token, {"*", "/", "%", "||"})) return kProduct;
    return IsOneOf(token, {"::", ".", "["}) ? kPostfix : kNone;
  }

  Syntax Expression(Precedence floor = kNone) {
    if (++depth_ > kMaxNesting) FailTooDeep(Peek().offset);
    Syntax left = Operand();
    for (Precedence next = NextPrecedence(); next > floor; next = NextPrecedence()) {
      Extend(left, next);
    }
    --depth_;
    return left;
  }

  /// Applies the next operator to `left`.
  void Extend(Syntax& left, Precedence precedence) {
    const bool negated = Accept("not");
    const Token& op = Take();
    if (precedence == kOr || precedence == kAnd) {
      const Kind kind = precedence == kOr ? Kind::kOr : Kind::kAnd;
      if (left.kind != kind) Wrap(left, kind, op.offset);
      Add(left, Expression(precedence));
    } else if (precedence == kIs) {
      Is(left, op.offset);
    } else if (precedence == kPostfix) {
      Postfix(left, op);
    } else if (op.Is("in")) {
      Wrap(left, Kind::kIn, op.offset);
      Expect("(");
      List(left, ")");
    } else if (op.Is("between")) {
      Wrap(left, Kind::kBetween, op.offset);
      Add(left, Expression(kCompare));
      Expect("and");
      Add(left, Expression(kCompare));
    } else if (precedence == kLike) {
      Wrap(left, Kind::kCall, op.offset, AsciiToLower(op.spelling));
      Add(left, Expression(kLike));
      if (Accept("escape")) Add(left, Operand());
    } else {
      Binary(left, op, precedence);
    }
    if (negated) Wrap(left, Kind::kNot, op.offset);
  }

  void Binary(Syntax& left, const Token& op, Precedence precedence) {
    const bool is_regex = op.spelling.find('~') != std::string_view::npos;
    if (is_regex || op.Is("||")) {
      Wrap(left, Kind::kCall, op.offset, is_regex ? "regexp_like" : "||");
    } else if (precedence == kCompare) {
      Wrap(left, Kind::kCompare, op.offset, op.Is("==") ? "=" : op.Is("<>") ? "!=" : op.spelling);
    } else {
      Wrap(left, Kind::kArithmetic, op.offset, op.spelling);
    }
    Add(left, Expression(precedence));
    if (is_regex && op.spelling.ends_with('*')) Add(left, Leaf(Kind::kString, op.offset, "i"));
    if (is_regex && op.spelling.starts_with('!')) Wrap(left, Kind::kNot, op.offset);
  }

  void Is(Syntax& left, uint32_t offset) {
    const bool negated = Accept("not");
    if (Accept("null")) {
      Wrap(left, Kind::kIsNull, offset);
    } else if (IsOneOf(Peek(), {"true", "false"})) {
      Wrap(left, Kind::kIs, offset, AsciiToLower(Take().spelling));
    } else if (Accept("distinct")) {
      Expect("from");
      Wrap(left, Kind::kIsDistinct, offset);
      Add(left, Expression(kIs));
      left.runs_on = NextPrecedence() != kNone;
    } else {
      FailExpecting("NULL, TRUE, FALSE or DISTINCT FROM");
    }
    if (negated) Wrap(left, Kind::kNot, offset);
  }

  void Postfix(Syntax& left, const Token& op) {
    if (op.Is("::")) {
      Wrap(left, Kind::kCast, Peek().offset);
      left.text = TypeName();
    } else if (op.Is(".")) {
      if (Peek().kind != Token::Kind::kWord && Peek().kind != Token::Kind::kQuotedName) {
        FailExpecting("a field name");
      }
      const Token& name = Take();
      Wrap(left, Kind::kField, name.offset, name.Value());
    } else if (Peek().kind == Token::Kind::kString && Peek(1).Is("]")) {
      const Token& name = Take();
      Wrap(left, Kind::kField, name.offset, name.Value());
      Expect("]");
    } else {
      Wrap(left, Kind::kCall, op.offset, "array_element");
      Add(left, Expression());
      Expect("]");
    }
  }

  /// One or more expressions, and the closing bracket.
  void List(Syntax& parent, std::string_view close) {
    do {
      Add(parent, Expression());
    } while (Accept(","));
    Expect(close);
  }

  /// Such as "int unsigned" or "timestamp(3)".
  std::string TypeName() {
    if (Peek().kind != Token::Kind::kWord) FailExpecting("a type");
    std::string name = AsciiToLower(Take().spelling);
    if (IsOneOf(Peek(), {"unsigned", "precision"})) name += " " + AsciiToLower(Take().spelling);
    if (Accept("(")) {
      name += '(';
      while (Peek().kind == Token::Kind::kNumber || Peek().Is(",")) name += Take().spelling;
      Expect(")");
      name += ')';
    }
    return name;
  }

  Syntax Operand() {
    const Token& token = Peek();
    switch (token.kind) {
      case Token::Kind::kNumber:
        return Leaf(Kind::kNumber, token.offset, Take().Value());
      case Token::Kind::kString:
        return {.kind = Kind::kString,
                .quoted = token.spelling.starts_with('"'),
                .offset = token.offset,
                .text = Take().Value()};
      case Token::Kind::kBytes:
        return Leaf(Kind::kBytes, token.offset, Take().Value());
      case Token::Kind::kQuotedName:
        return {
            .kind = Kind::kName, .quoted = true, .offset = token.offset, .text = Take().Value()};
      case Token::Kind::kWord:
        return Word();
      default:
        return Punctuated();
    }
  }

  Syntax Punctuated() {
    const uint32_t offset = Peek().offset;
    Syntax result;
    if (Accept("(")) {
      result = Expression();
      Expect(")");
    } else if (Accept("[")) {
      result = Leaf(Kind::kCall, offset, "make_array");
      if (!Accept("]")) List(result, "]");
    } else if (Accept("-")) {
      const bool before_number = Peek().kind == Token::Kind::kNumber;
      result = Expression(kProduct);
      if (before_number && result.kind == Kind::kNumber) {
        return Leaf(Kind::kNumber, offset, "-" + result.text);
      }
      Wrap(result, Kind::kCall, offset, "-");
    } else if (Peek().Is("+") && Peek(1).kind == Token::Kind::kNumber) {
      Take();
      result = Operand();
    } else {
      FailExpecting("a value");
    }
    return result;
  }

  Syntax Word() {
    const Token& word = Peek();
    if (word.Is("null")) return Leaf(Kind::kNull, Take().offset);
    if (IsOneOf(word, {"true", "false"})) {
      return Leaf(Kind::kBoolean, word.offset, AsciiToLower(Take().spelling));
    }
    if (IsOneOf(word, {"and", "or", "select", "when", "then"})) FailExpecting("a value");
    if (Accept("not")) {
      Syntax operand = Expression(kNot);
      Wrap(operand, Kind::kNot, word.offset);
      return operand;
    }
    if (word.Is("case") && !Peek(1).Is(".")) return Case();
    if (word.Is("array") && Peek(1).Is("[")) {
      Take();
      return Punctuated();
    }
    if (word.Is("interval") &&
        (Peek(1).kind == Token::Kind::kString || Peek(1).kind == Token::Kind::kNumber)) {
      return Interval();
    }
    if (IsOneOf(word, {"timestamp", "datetime", "date"}) &&
        Peek(Peek(1).Is("(") ? 4 : 1).kind == Token::Kind::kString) {
      Syntax literal = Leaf(Kind::kCast, word.offset, TypeName());
      Add(literal, Leaf(Kind::kString, word.offset, Take().Value()));
      return literal;
    }
    if (Peek(1).Is("(")) return Call();
    return Leaf(Kind::kName, word.offset, Take().Value());
  }

  Syntax Interval() {
    Syntax interval = Leaf(Kind::kCall, Take().offset, "interval");
    std::string text = Take().Value();
    const std::string unit = AsciiToLower(Peek().spelling);
    if (model::ParseFixedUnit(unit) || model::ParseCalendarUnit(unit)) {
      text += " " + Take().Value();
    }
    Add(interval, Leaf(Kind::kString, interval.offset, std::move(text)));
    return interval;
  }

  Syntax Case() {
    Syntax result = Leaf(Kind::kCase, Take().offset);
    if (!Peek().Is("when")) {
      result.kind = Kind::kCaseOf;
      Add(result, Expression());
    }
    do {
      Expect("when");
      Add(result, Expression());
      Expect("then");
      Add(result, Expression());
    } while (Peek().Is("when"));
    Add(result, Accept("else") ? Expression() : Leaf(Kind::kNull, result.offset));
    Expect("end");
    return result;
  }

  Syntax Call() {
    const Token& name = Take();
    Syntax call = Leaf(Kind::kCall, name.offset, AsciiToLower(name.spelling));
    Expect("(");
    if (IsOneOf(name, {"cast", "try_cast", "safe_cast"})) {
      call.kind = name.Is("cast") ? Kind::kCast : Kind::kTryCast;
      Add(call, Expression());
      Expect("as");
      call.offset = Peek().offset;
      call.text = TypeName();
    } else if (name.Is("now")) {
      call.kind = Kind::kValue;
      call.origin = std::make_shared<arrow::compute::Expression>(
          std::make_shared<arrow::TimestampScalar>(now_.count(), arrow::TimeUnit::MICRO));
    } else if (name.Is("extract")) {
      call.text = "date_part";
      Add(call, Leaf(Kind::kString, name.offset, Take().Value()));
      Expect("from");
      Add(call, Expression());
    } else if (name.Is("count") && Peek().Is("*")) {
      Take();
    } else if (Peek().Is("distinct") &&
               (Peek(1).kind == Token::Kind::kWord || Peek(1).kind == Token::Kind::kQuotedName)) {
      Fail("DISTINCT is not supported; --group-by gives one line for each distinct value",
           Peek().offset);
    } else if (!Peek().Is(")")) {
      const bool is_substring = IsOneOf(name, {"substr", "substring"});
      do {
        Add(call, Expression());
      } while (Accept(",") || (is_substring && Accept(call.children.size() == 1 ? "from" : "for")));
    }
    Expect(")");
    if (name.Is("is_valid") && call.children.size() == 1) {
      call.kind = Kind::kIsNull;
      Wrap(call, Kind::kNot, name.offset);
    }
    return call;
  }

  std::string_view source_;
  std::vector<Token> tokens_;
  /// One moment for all rows, however often the syntax is bound.
  const std::chrono::microseconds now_ = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  size_t next_ = 0;
  int depth_ = 0;
  Status error_;
};

}  // namespace

Result<Syntax> ParseSyntax(std::string_view source) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Token> tokens, Tokenize(source));
  return Parser(source, std::move(tokens)).Run();
}

Result<NamedSyntax> ParseNamedSyntax(std::string_view source) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Token> tokens, Tokenize(source));
  return Parser(source, std::move(tokens)).RunNamed();
}

}  // namespace lance_nd::sql
