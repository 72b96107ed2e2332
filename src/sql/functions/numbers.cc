#include <algorithm>
#include <cmath>
#include <utility>

#include <arrow/buffer.h>

#include "sql/binding/literals.h"
#include "sql/functions/casts.h"
#include "sql/functions/functions.h"
#include "sql/functions/logic.h"
#include "sql/functions/times.h"

namespace lance_nd::sql {
namespace {

using arrow::Type;

/// False on an overflow. `op` is one of + - * %.
bool WorkOut(char op, Int128 a, Int128 b, Int128& result) {
  if (op == '%') {
    result = a % b;
    return true;
  }
  return !(op == '+'   ? __builtin_add_overflow(a, b, &result)
           : op == '-' ? __builtin_sub_overflow(a, b, &result)
                       : __builtin_mul_overflow(a, b, &result));
}

const char* KernelOf(char op) {
  return op == '+' ? "add" : op == '-' ? "subtract" : op == '*' ? "multiply" : "divide";
}

IntegerRange RangeOfValues(const Node& node) {
  if (!node.value || node.is_null()) return RangeOf(node.type);
  const Int128 value = DatumView(node.value).Integer(0);
  return {value, value};
}

/// The narrower of int32 and int64 that holds every result, or null.
TypePtr SureType(char op, const Node& left, const Node& right) {
  const IntegerRange a = RangeOfValues(left);
  const IntegerRange b = RangeOfValues(right);
  for (const TypePtr& type : {arrow::int32(), arrow::int64()}) {
    bool holds = op != '%';
    for (const Int128 x : {a.min, a.max}) {
      for (const Int128 y : {b.min, b.max}) {
        Int128 result = 0;
        holds = holds && WorkOut(op, x, y, result) && RangeOf(type).Holds(result) &&
                RangeOf(type).Holds(x) && RangeOf(type).Holds(y);
      }
    }
    if (holds) return type;
  }
  return nullptr;
}

/// The result is exact, or its row is refused.
Result<NodePtr> IntegerArithmetic(char op, NodePtr left, NodePtr right) {
  const IntegerRange divisors = RangeOfValues(*right);
  const bool may_divide_by_zero = (op == '/' || op == '%') && divisors.Holds(0);
  if (op == '/') {
    const auto divide = [](Views in, int64_t row, CellWriter& out) {
      if (in[1].Integer(row) == 0) return out.Refuse("division by zero");
      out.Real(in[0].Real(row) / in[1].Real(row));
    };
    return Map(arrow::float64(), {left, right}, divide, {.fallible = may_divide_by_zero});
  }
  if (const TypePtr type = SureType(op, *left, *right)) {
    ARROW_ASSIGN_OR_RAISE(left, Cast(left, type));
    ARROW_ASSIGN_OR_RAISE(right, Cast(right, type));
    return ApplyArrow(type, KernelOf(op), {std::move(left), std::move(right)});
  }
  const bool is_wide = std::max(RangeOf(left->type).max, RangeOf(right->type).max) > INT64_MAX;
  const TypePtr type = is_wide ? WideInteger() : arrow::int64();
  const auto work_out = [op, range = RangeOf(type)](Views in, int64_t row, CellWriter& out) {
    if (op == '%' && in[1].Integer(row) == 0) return out.Refuse("division by zero");
    Int128 result = 0;
    const bool fits =
        WorkOut(op, in[0].Integer(row), in[1].Integer(row), result) && range.Holds(result);
    fits ? out.Integer(result) : out.Refuse("the result is too large");
  };
  return Map(type, {left, right}, work_out, {.fallible = op != '%' || may_divide_by_zero});
}

/// Arrow has no arithmetic on float16. Rounding a float32 result gives the same.
Result<NodePtr> ApplyToFloats(const char* kernel, Nodes operands) {
  const TypePtr type = operands[0]->type;
  const TypePtr working = type->id() == Type::HALF_FLOAT ? arrow::float32() : type;
  for (NodePtr& operand : operands) {
    ARROW_ASSIGN_OR_RAISE(operand, Cast(operand, working));
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr result, ApplyArrow(working, kernel, std::move(operands)));
  return Cast(std::move(result), type);
}

Result<NodePtr> Negate(const Nodes& arguments) {
  const NodePtr& value = arguments[0];
  if (value->family() == Family::kFloat) return ApplyToFloats("negate", arguments);
  return IntegerArithmetic('-', Constant(Datum(int8_t{0}).scalar()), value);
}

Result<NodePtr> Abs(const Nodes& arguments) {
  if (arguments[0]->family() == Family::kFloat) return ApplyToFloats("abs", arguments);
  const TypePtr type = arguments[0]->type == WideInteger() ? WideInteger() : arrow::uint64();
  return Map(type, arguments, [](Views in, int64_t row, CellWriter& out) {
    out.Integer(std::max(in[0].Integer(row), -in[0].Integer(row)));
  });
}

/// Lance works on a float32 as it is, and on any other number as a float64.
Result<NodePtr> AsFloat(const NodePtr& number) {
  if (number->type->id() == Type::HALF_FLOAT) return Cast(number, arrow::float32());
  return number->family() == Family::kFloat ? number : Cast(number, arrow::float64());
}

Result<NodePtr> FloatFunction(const char* kernel, const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(NodePtr number, AsFloat(arguments[0]));
  return ApplyToFloats(kernel, {std::move(number)});
}

Result<NodePtr> Truncate(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(NodePtr number, AsFloat(arguments[0]));
  // Adding zero turns -0.0 into 0.0, as Lance does here.
  return Map(number->type, {number}, [](Views in, int64_t row, CellWriter& out) {
    out.Real(std::trunc(in[0].Real(row) + 0.0));
  });
}

Result<NodePtr> Power(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(NodePtr base, Cast(arguments[0], arrow::float64()));
  ARROW_ASSIGN_OR_RAISE(NodePtr exponent, Cast(arguments[1], arrow::float64()));
  return ApplyToFloats("power", {std::move(base), std::move(exponent)});
}

Result<NodePtr> Round(const Nodes& arguments) {
  if (arguments[0]->family() == Family::kInteger && arguments.size() == 1) return arguments[0];
  Nodes operands = arguments;
  ARROW_ASSIGN_OR_RAISE(operands[0], AsFloat(arguments[0]));
  return Map(operands[0]->type, operands, [](Views in, int64_t row, CellWriter& out) {
    const bool is_narrow = in[0].type()->id() == Type::FLOAT;
    const auto in_type = [&](double value) {
      return is_narrow ? static_cast<float>(value) : value;
    };
    const double scale = in_type(std::pow(10.0, in.size() > 1 ? in[1].Real(row) : 0));
    out.Real(std::round(in_type(in[0].Real(row) * scale)) / scale);
  });
}

/// NaN has become null by now. A row that lacks an attribute has no NaN in it.
Result<NodePtr> IsNan(const Nodes& arguments) {
  return arguments[0]->is_null() ? NullConstant(arrow::boolean()) : IsNull(arguments[0]);
}

constexpr Function kNumberFunctions[] = {
    {"-", "n", Negate},
    {"abs", "n", Abs},
    {"ceil", "n", [](const Nodes& a) { return FloatFunction("ceil", a); }},
    {"floor", "n", [](const Nodes& a) { return FloatFunction("floor", a); }},
    {"trunc", "n", Truncate},
    {"sqrt", "n", [](const Nodes& a) { return FloatFunction("sqrt", a); }},
    {"exp", "n", [](const Nodes& a) { return FloatFunction("exp", a); }},
    {"ln", "n", [](const Nodes& a) { return FloatFunction("ln", a); }},
    {"log10", "n", [](const Nodes& a) { return FloatFunction("log10", a); }},
    {"power pow", "nn", Power},
    {"round", "nI", Round},
    {"isnan", "n", IsNan},
};

}  // namespace

std::span<const Function> NumberFunctions() { return kNumberFunctions; }

Result<NodePtr> Arithmetic(char op, NodePtr left, NodePtr right) {
  if (left->family() == Family::kNull || right->family() == Family::kNull) {
    return NullConstant(arrow::null());
  }
  const auto is_time = [](const NodePtr& side) {
    return IsTemporal(side->family()) || side->family() == Family::kInterval;
  };
  if (is_time(left) || is_time(right)) return TimeArithmetic(op, left, right);
  for (NodePtr* side : {&left, &right}) {
    ARROW_ASSIGN_OR_RAISE(*side, AsNumber(*side, std::string(1, op)));
  }
  if (left->family() == Family::kInteger && right->family() == Family::kInteger) {
    return IntegerArithmetic(op, std::move(left), std::move(right));
  }
  ARROW_ASSIGN_OR_RAISE(Nodes operands, Unify({std::move(left), std::move(right)}));
  if (op != '%') return ApplyToFloats(KernelOf(op), std::move(operands));
  const TypePtr type = operands[0]->type;
  return Map(type, std::move(operands), [](Views in, int64_t row, CellWriter& out) {
    out.Real(std::fmod(in[0].Real(row), in[1].Real(row)));
  });
}

Result<NodePtr> AsNumber(const NodePtr& node, std::string_view user) {
  if (IsNumeric(node->family())) return node;
  if (node->family() == Family::kBoolean) return Cast(node, arrow::int8());
  if (node->family() == Family::kText) {
    ARROW_ASSIGN_OR_RAISE(NodePtr number, TextAsNumber(node));
    if (number->family() != Family::kNull) return number;
  }
  return InvalidArgument("{} needs a number, not {}", user, TypeName(node->type));
}

Result<NodePtr> ConvertUnits(NodePtr values, const model::UnitsConverter& converter) {
  if (!converter) return values;
  ARROW_ASSIGN_OR_RAISE(values, AsNumber(values, "in_units"));
  const TypePtr type = values->type->id() == Type::FLOAT ? values->type : arrow::float64();
  ARROW_ASSIGN_OR_RAISE(values, Cast(values, arrow::float64()));
  const auto convert = [converter](const std::vector<Datum>& in,
                                   const Batch& batch) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const auto numbers, ToArray(in[0], batch.length));
    auto data = numbers->data()->Copy();
    ARROW_ASSIGN_OR_RAISE(data->buffers[1], data->buffers[1]->CopySlice(
                                                0, (data->offset + data->length) * sizeof(double)));
    converter(data->buffers[1]->mutable_span_as<double>().subspan(data->offset));
    return data;
  };
  ARROW_ASSIGN_OR_RAISE(values, Apply(arrow::float64(), {values}, convert));
  return Cast(std::move(values), type);
}

}  // namespace lance_nd::sql
