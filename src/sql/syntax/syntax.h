#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/compute/type_fwd.h>

#include "base/errors.h"
#include "sql/limits.h"

namespace lance_nd::sql {

/// A predicate as it is written, before names and types are known.
struct Syntax {
  enum class Kind : uint8_t {
    kNull,
    kBoolean,  // text: "true" or "false"
    kNumber,   // text: the digits, with any sign
    kString,   // text: the value
    kBytes,    // text: the value
    kName,     // text: the name
    kField,    // children[0].text
    kAnd,
    kOr,
    kNot,
    kIsNull,
    kIs,          // text: "true" or "false"
    kIsDistinct,  // two children
    kCompare,     // text: one of = != < <= > >=
    kArithmetic,  // text: one of + - * / %
    kIn,          // the subject, then the items
    kBetween,     // the subject, low, high
    kCase,        // pairs of condition and result, then the ELSE result
    kCaseOf,      // the subject, pairs of value and result, then the ELSE result
    kCast,        // text: the type, in lower case
    kTryCast,
    kCall,       // text: the function, in lower case; also the operators that are functions
    kValue,      // origin: a literal of Arrow's
    kArrowCall,  // origin: a call that only Arrow knows; text: its function
    kOfGroup,    // text: the number of a key or an aggregate, which stands in its place
  };

  Kind kind = Kind::kNull;
  /// A name is in backticks; a text is in double quotes.
  bool quoted = false;
  /// For kIsDistinct: AND or OR follows, which Lance would take into the right operand.
  bool runs_on = false;
  int height = 1;
  /// Where a message about it points.
  uint32_t offset = 0;
  std::string text;
  std::vector<Syntax> children;
  std::shared_ptr<const arrow::compute::Expression> origin;

  /// Whether this is a name, or fields below one.
  bool IsPath() const {
    return kind == Kind::kName || (kind == Kind::kField && children[0].IsPath());
  }
  bool IsCall(std::string_view function) const { return kind == Kind::kCall && text == function; }
};

inline bool IsLogic(const Syntax& syntax) {
  using enum Syntax::Kind;
  return syntax.kind == kAnd || syntax.kind == kOr || syntax.kind == kNot;
}

inline bool IsComparison(const Syntax& syntax) {
  using enum Syntax::Kind;
  return syntax.kind == kCompare || syntax.kind == kIn || syntax.kind == kBetween ||
         syntax.kind == kIsDistinct;
}

inline bool IsPlaceCall(const Syntax& syntax) {
  return syntax.IsCall("within") || syntax.IsCall("distance_km");
}

/// Lance lets the case of a name differ outside of calls.
inline bool EntersCall(const Syntax& syntax) {
  if (syntax.kind == Syntax::Kind::kCase || syntax.kind == Syntax::Kind::kCaseOf) return true;
  return syntax.kind == Syntax::Kind::kCall && syntax.text != "-" && syntax.text != "||" &&
         !syntax.text.ends_with("like") && syntax.text != "array_element";
}

/// Whether it names no column.
inline bool IsConstant(const Syntax& syntax) {
  return syntax.kind != Syntax::Kind::kName && syntax.kind != Syntax::Kind::kOfGroup &&
         !syntax.IsCall("count") && std::ranges::all_of(syntax.children, IsConstant);
}

Result<Syntax> ParseSyntax(std::string_view source);

/// A column of a query: an expression, and perhaps `AS name`.
struct NamedSyntax {
  Syntax syntax;
  /// Without the name.
  std::string_view expression;
  std::string name;
};

Result<NamedSyntax> ParseNamedSyntax(std::string_view source);

}  // namespace lance_nd::sql
