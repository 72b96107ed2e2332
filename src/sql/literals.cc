#include "sql/literals.h"

#include <charconv>
#include <utility>

#include "sql/casts.h"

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

Result<NodePtr> ToFloat(const NodePtr& number, const TypePtr& type) {
  if (number->is_null() || type->id() == arrow::Type::HALF_FLOAT) return Cast(number, type);
  // A long IN list cannot afford a call of a kernel for each item.
  const Cells cell(number->value);
  if (type->id() == arrow::Type::DOUBLE) return Constant(Datum(cell.Real(0)).scalar());
  const float value = cell.family() == Family::kFloat ? static_cast<float>(cell.Real(0))
                                                      : static_cast<float>(cell.Integer(0));
  return Constant(Datum(value).scalar());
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

Result<NodePtr> NumberAs(NodePtr number, const TypePtr& type) {
  if (FamilyOf(type) == Family::kFloat) return ToFloat(number, type);
  const bool fits = FamilyOf(type) == Family::kInteger && number->family() == Family::kInteger &&
                    RangeOf(type).Holds(Cells(number->value).Integer(0));
  return fits ? Cast(std::move(number), type) : number;
}

Result<NodePtr> AdaptToColumn(const NodePtr& value, const Syntax& syntax, const TypePtr& column) {
  const Family family = FamilyOf(column);
  if (family == Family::kList && syntax.IsCall("make_array")) return AdaptList(value, column);
  return syntax.kind == Kind::kNumber && family == Family::kFloat ? ToFloat(value, column) : value;
}

Result<NodePtr> AdaptToPoints(const NodePtr& value, const Syntax& syntax, const TypePtr& points) {
  const bool adapts = value->value && IsNumeric(value->family()) && syntax.kind != Kind::kCast &&
                      FamilyOf(points) == Family::kFloat;
  return adapts ? ToFloat(value, points) : value;
}

}  // namespace lance_nd::sql
