#include "sql/binding/literals.h"

#include <arrow/compute/expression.h>

#include "sql/functions/casts.h"

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;

template <typename Number>
NodePtr ParseAs(std::string_view digits) {
  const std::optional<Number> value = ParseNumber<Number>(digits);
  return value ? Constant(Datum(*value).scalar()) : nullptr;
}

Result<NodePtr> ToFloat(const NodePtr& number, const TypePtr& type) {
  if (number->is_null() || type->id() == arrow::Type::HALF_FLOAT) return Cast(number, type);
  // A long IN list cannot afford a call of a kernel for each item.
  const DatumView cell(number->value);
  if (type->id() == arrow::Type::DOUBLE) return Constant(Datum(cell.Real(0)).scalar());
  const float value = cell.family() == Family::kFloat ? static_cast<float>(cell.Real(0))
                                                      : static_cast<float>(cell.Integer(0));
  return Constant(Datum(value).scalar());
}

}  // namespace

Result<NodePtr> BindLiteral(const Syntax& literal) {
  switch (literal.kind) {
    case Kind::kNumber:
      if (NodePtr number = SpelledNumber(literal.text)) return number;
      return Cast(Constant(Datum(literal.text).scalar()), arrow::float64());
    case Kind::kBoolean:
      return BooleanConstant(literal.text == "true");
    case Kind::kString:
      return Constant(Datum(literal.text).scalar());
    case Kind::kBytes:
      return Constant(std::make_shared<arrow::BinaryScalar>(literal.text));
    case Kind::kValue: {
      const Datum& value = *literal.origin->literal();
      ARROW_ASSIGN_OR_RAISE(const Datum working, Convert(value, model::WorkingType(value.type())));
      return Constant(working.scalar());
    }
    default:
      return NullConstant(arrow::null());
  }
}

NodePtr SpelledNumber(std::string_view text) {
  text = Trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  // "nan" and "infinity" are words.
  if (text.find_first_of("0123456789") == std::string_view::npos || text.ends_with(')')) return {};
  if (NodePtr number = ParseAs<int64_t>(text)) return number;
  if (NodePtr number = ParseAs<uint64_t>(text)) return number;
  return ParseAs<double>(text);
}

Result<NodePtr> TextAsNumber(const NodePtr& text) {
  if (!text->value || text->is_null()) {
    return Map(arrow::float64(), {text}, [](Views in, int64_t row, CellWriter& out) {
      const NodePtr number = SpelledNumber(in[0].Text(row));
      number ? out.Real(DatumView(number->value).Real(0)) : out.Null();
    });
  }
  const NodePtr number = SpelledNumber(DatumView(text->value).Text(0));
  return number ? number : NullConstant(arrow::null());
}

Result<NodePtr> Adapt(const NodePtr& value, const TypePtr& other) {
  if (!value->value || value->is_typed) return value;
  if (value->family() == Family::kList && FamilyOf(other) == Family::kList) {
    const bool adapts =
        IsNumeric(FamilyOf(ItemType(value->type))) && FamilyOf(ItemType(other)) == Family::kFloat;
    return adapts ? Cast(value, other) : value;
  }
  return IsNumeric(value->family()) && FamilyOf(other) == Family::kFloat ? ToFloat(value, other)
                                                                         : value;
}

}  // namespace lance_nd::sql
