#include "read/points/pushdown.h"

#include <cmath>

#include <arrow/array/array_base.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include "base/errors.h"
#include "base/user_text.h"
#include "model/time/calendar.h"
#include "model/values/numbers.h"
#include "sql/limits.h"

namespace lance_nd::read {
namespace {

using arrow::compute::Expression;
using PushableColumns = std::map<std::string, PushableColumn>;

/// More would not be tested against the stats.
constexpr int64_t kMostPushedItems = 1'000;

/// Beyond these sizes, Arrow may round an integer that we compare exactly.
std::string NumberLiteral(const arrow::Scalar& value, const arrow::DataType& column) {
  if (arrow::is_integer(value.type->id()) && arrow::is_integer(column.id()))
    return value.ToString();
  const bool is_single =
      value.type->id() == arrow::Type::FLOAT || column.id() == arrow::Type::FLOAT;
  const auto wide = value.CastTo(arrow::float64());
  if (!wide.ok()) return "";
  const double number = static_cast<const arrow::DoubleScalar&>(**wide).value;
  return std::abs(number) < (is_single ? 0x1p24 : 0x1p53) ? fmt::format("{}", number) : "";
}

/// An upper bound takes in the finer times of a row that the column has cut to it.
std::string TimeLiteral(const arrow::TimestampScalar& value, const arrow::DataType& column,
                        bool is_upper) {
  const model::Int128 nanos = model::Int128{value.value} * model::NanosPerTick(*value.type) +
                              (is_upper ? model::NanosPerTick(column) - 1 : 0);
  return SqlText(model::FormatCivil(model::ToCivil(model::Calendar::kProleptic, nanos)));
}

/// Empty unless the value is of the column's kind.
std::string PushedLiteral(const arrow::Scalar& value, const arrow::DataType& column,
                          bool is_upper) {
  const auto are_both = [&](const auto& is) { return is(value.type->id()) && is(column.id()); };
  using Id = arrow::Type::type;
  if (!value.is_valid) return "";
  if (are_both([](Id id) { return arrow::is_numeric(id) && id != Id::HALF_FLOAT; }))
    return NumberLiteral(value, column);
  if (are_both([](Id id) { return id == Id::TIMESTAMP; }))
    return TimeLiteral(static_cast<const arrow::TimestampScalar&>(value), column, is_upper);
  if (are_both([](Id id) { return arrow::is_string(id); })) return SqlText(value.ToString());
  return "";
}

std::string PushedBound(const PushableColumn& column, const arrow::Scalar& value, bool is_upper) {
  // Numbers that have become text are in another order.
  if (arrow::is_string(column.type->id())) return "";
  const std::string literal = PushedLiteral(value, *column.type, is_upper);
  // A value above a bound may equal it once that is rounded to the row's type.
  return literal.empty() ? ""
                         : fmt::format("{} {} {}", column.sql, is_upper ? "<=" : ">=", literal);
}

std::string PushedChoice(const PushableColumn& column, const arrow::ScalarVector& values) {
  if (column.type->id() == arrow::Type::TIMESTAMP) return "";
  std::vector<std::string> literals;
  for (const auto& value : values) {
    if (literals.emplace_back(PushedLiteral(*value, *column.type, false)).empty()) return "";
  }
  return literals.empty() ? "" : fmt::format("{} IN ({})", column.sql, fmt::join(literals, ", "));
}

std::string BothOrEither(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + " AND " + second;
}

class Widener {
 public:
  explicit Widener(const PushableColumns& columns) : columns_(columns) {}

  std::string Of(const Expression& filter, int depth = 0) const {
    const Expression::Call* call = filter.call();
    if (call == nullptr || depth > sql::kMaxNesting) return "";
    const std::string& function = call->function_name;
    const std::vector<Expression>& arguments = call->arguments;
    const auto part = [&](size_t index) { return Of(arguments[index], depth + 1); };
    if (function == "and_kleene" || function == "and") return BothOrEither(part(0), part(1));
    if (function == "or_kleene" || function == "or") {
      const std::string first = part(0);
      const std::string second = part(1);
      return first.empty() || second.empty() ? "" : fmt::format("({} OR {})", first, second);
    }
    // These are how DuckDB and Polars write IN.
    if (function == "if_else" && arguments[2].IsNullLiteral()) return part(1);
    if (function == "if_else" && arguments[1].IsNullLiteral()) return part(2);
    if (function == "is_in") return OfSet(*call);
    return arguments.size() == 2 ? OfComparison(*call) : "";
  }

 private:
  const PushableColumn* ColumnOf(const Expression& argument) const {
    const arrow::FieldRef* field = argument.field_ref();
    if (field == nullptr || !field->IsName()) return nullptr;
    const auto found = columns_.find(*field->name());
    return found == columns_.end() ? nullptr : &found->second;
  }

  std::string OfSet(const Expression::Call& call) const {
    const PushableColumn* column = ColumnOf(call.arguments[0]);
    const auto* set = dynamic_cast<const arrow::compute::SetLookupOptions*>(call.options.get());
    if (column == nullptr || set == nullptr || set->value_set.length() > kMostPushedItems)
      return "";
    arrow::ScalarVector values;
    for (const auto& chunk : set->value_set.chunks()) {
      for (int64_t i = 0; i < chunk->length(); ++i) {
        if (!chunk->GetScalar(i).Value(&values.emplace_back()).ok()) return "";
      }
    }
    return PushedChoice(*column, values);
  }

  std::string OfComparison(const Expression::Call& call) const {
    const bool is_mirrored = call.arguments[0].literal() != nullptr;
    const PushableColumn* column = ColumnOf(call.arguments[is_mirrored ? 1 : 0]);
    const arrow::Datum* literal = call.arguments[is_mirrored ? 0 : 1].literal();
    if (column == nullptr || literal == nullptr || !literal->is_scalar()) return "";
    const arrow::Scalar& value = *literal->scalar();
    const std::string& function = call.function_name;
    if (function == "less" || function == "less_equal")
      return PushedBound(*column, value, !is_mirrored);
    if (function == "greater" || function == "greater_equal")
      return PushedBound(*column, value, is_mirrored);
    if (function != "equal") return "";
    if (column->type->id() != arrow::Type::TIMESTAMP)
      return PushedChoice(*column, {literal->scalar()});
    return BothOrEither(PushedBound(*column, value, false), PushedBound(*column, value, true));
  }

  const PushableColumns& columns_;
};

}  // namespace

std::string WiderCondition(const Expression& filter, const PushableColumns& columns) {
  return Widener(columns).Of(filter);
}

}  // namespace lance_nd::read
