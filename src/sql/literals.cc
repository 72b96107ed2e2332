#include "sql/literals.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <arrow/buffer.h>

#include "sql/casts.h"
#include "sql/numbers.h"

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;

template <typename Number>
NodePtr ParseAs(std::string_view digits) {
  Number value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc{} && end == digits.end() ? Constant(Datum(value).scalar()) : nullptr;
}

Result<NodePtr> BindNumber(const std::string& digits) {
  if (NodePtr number = ParseAs<int64_t>(digits)) return number;
  if (NodePtr number = ParseAs<uint64_t>(digits)) return number;
  if (NodePtr number = ParseAs<double>(digits)) return number;
  return Cast(Constant(Datum(digits).scalar()), arrow::float64());
}

bool IsArithmeticOfNumbers(const Syntax& syntax) {
  return syntax.kind == Kind::kNumber ||
         (syntax.kind == Kind::kArithmetic &&
          std::ranges::all_of(syntax.children, IsArithmeticOfNumbers));
}

Result<NodePtr> ToFloat(NodePtr number, const TypePtr& type) {
  if (number->is_null() || type->id() == arrow::Type::HALF_FLOAT) return Cast(number, type);
  // A long IN list cannot afford a call of a kernel for each item.
  const Cells cell(number->value);
  if (type->id() == arrow::Type::DOUBLE) return Constant(Datum(cell.Real(0)).scalar());
  const float value = cell.family() == Family::kFloat ? static_cast<float>(cell.Real(0))
                                                      : static_cast<float>(cell.Integer(0));
  return Constant(Datum(value).scalar());
}

Result<NodePtr> WorkOutIn(const TypePtr& type, const Syntax& syntax) {
  if (syntax.kind == Kind::kNumber) {
    ARROW_ASSIGN_OR_RAISE(NodePtr number, BindNumber(syntax.text));
    if (FamilyOf(type) == Family::kInteger && number->family() == Family::kFloat) {
      return InvalidArgument("not an integer");
    }
    return Cast(std::move(number), type);
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr left, WorkOutIn(type, syntax.children[0]));
  ARROW_ASSIGN_OR_RAISE(NodePtr right, WorkOutIn(type, syntax.children[1]));
  return Arithmetic(syntax.text[0], std::move(left), std::move(right));
}

/// Lance drops the fractions of a list literal that meets integers; that is refused.
Result<NodePtr> AdaptList(NodePtr list, const TypePtr& column) {
  const Family from = FamilyOf(ItemType(list->type));
  const Family to = FamilyOf(ItemType(column));
  if (!IsNumeric(from) || !IsNumeric(to)) return list;
  if (to == Family::kFloat) return Cast(std::move(list), column);
  if (from == Family::kInteger) return list;
  return InvalidArgument("this list must hold integers");
}

}  // namespace

Result<NodePtr> BindLiteral(const Syntax& literal) {
  switch (literal.kind) {
    case Kind::kNumber:
      return BindNumber(literal.text);
    case Kind::kBoolean:
      return BooleanConstant(literal.text == "true");
    case Kind::kString:
      return Constant(Datum(literal.text).scalar());
    case Kind::kBytes:
      return Constant(std::make_shared<arrow::BinaryScalar>(literal.text));
    default:
      return NullConstant(arrow::null());
  }
}

Result<NodePtr> AdaptToColumn(NodePtr value, const Syntax& syntax, const TypePtr& column,
                              bool also_arithmetic) {
  const Family family = FamilyOf(column);
  if (family == Family::kList && syntax.IsCall("make_array")) return AdaptList(value, column);
  if (syntax.kind == Kind::kNumber)
    return family == Family::kFloat ? ToFloat(value, column) : value;
  if (!also_arithmetic || !IsNumeric(family) || !IsArithmeticOfNumbers(syntax)) return value;
  Result<NodePtr> adapted = WorkOutIn(column, syntax);
  if (family == Family::kFloat) return adapted;
  if (!adapted.ok() || Cells((*adapted)->value).Integer(0) == Cells(value->value).Integer(0)) {
    return value;
  }
  return InvalidArgument("this overflows {}, the type of the column; write out the number",
                         TypeName(column));
}

Result<NodePtr> AdaptToPoints(NodePtr value, const Syntax& syntax, const TypePtr& points) {
  const bool adapts = value->value && IsNumeric(value->family()) && syntax.kind != Kind::kCast &&
                      FamilyOf(points) == Family::kFloat;
  return adapts ? ToFloat(std::move(value), points) : value;
}

}  // namespace lance_nd::sql
