#include "sql/numbers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sql/casts.h"
#include "sql/functions.h"

namespace lance_nd::sql {
namespace {

using Row = const std::vector<Cells>&;
using arrow::Type;

void IntegerArithmetic(char op, Row in, int64_t row, CellWriter& out) {
  const Int128 a = in[0].Integer(row);
  const Int128 b = in[1].Integer(row);
  Int128 result = 0;
  bool overflow = false;
  if (op == '/' || op == '%') {
    if (b == 0) return out.Fail("division by zero");
    result = op == '/' ? a / b : a % b;
  } else {
    overflow = op == '+'   ? __builtin_add_overflow(a, b, &result)
               : op == '-' ? __builtin_sub_overflow(a, b, &result)
                           : __builtin_mul_overflow(a, b, &result);
  }
  if (overflow || !RangeOf(in[0].type()).Holds(result)) return out.Fail("the result is too large");
  out.Integer(result);
}

Result<NodePtr> TimeArithmetic(char op, NodePtr left, NodePtr right) {
  if (op == '+' && right->family() == Family::kInstant) std::swap(left, right);
  const Family first = left->family();
  const Family second = right->family();
  const bool from_date = left->type->id() == Type::DATE32;
  const bool adds_days = from_date && second == Family::kInteger;
  const bool is_difference = op == '-' && first == Family::kInstant && second == first;
  const bool adds_duration = IsTemporal(first) && second == Family::kDuration;
  if ((op != '+' && op != '-') || !(adds_days || is_difference || adds_duration)) {
    return InvalidArgument("cannot work out {} {} {}; times add and subtract INTERVAL '1 day'",
                           TypeName(left->type), op, TypeName(right->type));
  }
  const int64_t left_tick = NanosPerTick(left->type);
  const int64_t right_tick = adds_days ? kNanosPerDay : NanosPerTick(right->type);
  // A date meets a timestamp in nanoseconds.
  const bool mixed = is_difference && left->type->id() != right->type->id();
  const int64_t tick = mixed ? 1 : std::min(left_tick, right_tick);
  const auto unit = static_cast<arrow::TimeUnit::type>(3 - std::lround(std::log10(tick)) / 3);
  TypePtr type;
  if (tick == kNanosPerDay) {
    type = is_difference ? arrow::int64() : arrow::date32();
  } else if (from_date && adds_duration) {
    return InvalidArgument("add a number of days to a date, or cast it to a timestamp");
  } else {
    const bool is_duration = is_difference || first == Family::kDuration;
    type = is_duration ? arrow::duration(unit) : arrow::timestamp(unit);
  }
  if (adds_days) {
    ARROW_ASSIGN_OR_RAISE(right, Cast(right, arrow::int64()));
  }
  const auto add = [=, range = RangeOf(type)](Row in, int64_t row, CellWriter& out) {
    const Int128 result = in[0].Integer(row) * (left_tick / tick) +
                          in[1].Integer(row) * (right_tick / tick) * (op == '-' ? -1 : 1);
    range.Holds(result) ? out.Integer(result) : out.Fail("the time is out of range");
  };
  return Map(type, {std::move(left), std::move(right)}, add, {.fallible = true});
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
  if (arrow::is_unsigned_integer(value->type->id())) {
    return InvalidArgument("cannot negate {}; cast it to bigint", TypeName(value->type));
  }
  return ApplyArrow(value->type, "negate", arguments);
}

Result<NodePtr> Abs(const Nodes& arguments) {
  if (arguments[0]->family() == Family::kFloat) return ApplyToFloats("abs", arguments);
  const auto abs = [range = RangeOf(arguments[0]->type)](Row in, int64_t row, CellWriter& out) {
    const Int128 result = std::max(in[0].Integer(row), -in[0].Integer(row));
    range.Holds(result) ? out.Integer(result) : out.Fail("the result is too large");
  };
  return Map(arguments[0]->type, arguments, abs, {.fallible = true});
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
  return Map(number->type, {number}, [](Row in, int64_t row, CellWriter& out) {
    out.Real(std::trunc(in[0].Real(row) + 0.0));
  });
}

Result<NodePtr> Power(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(NodePtr base, Cast(arguments[0], arrow::float64()));
  ARROW_ASSIGN_OR_RAISE(NodePtr exponent, Cast(arguments[1], arrow::float64()));
  return ApplyToFloats("power", {std::move(base), std::move(exponent)});
}

Result<NodePtr> Round(const Nodes& arguments) {
  if (arguments[0]->family() == Family::kInteger) {
    if (arguments.size() == 1) return arguments[0];
    return InvalidArgument("round with a number of digits needs a float; use CAST");
  }
  Nodes operands = arguments;
  ARROW_ASSIGN_OR_RAISE(operands[0], AsFloat(arguments[0]));
  return Map(operands[0]->type, operands, [](Row in, int64_t row, CellWriter& out) {
    const TypePtr& type = in[0].type();
    const double scale = RoundTo(type, std::pow(10.0, in.size() > 1 ? in[1].Real(row) : 0));
    out.Real(std::round(RoundTo(type, in[0].Real(row) * scale)) / scale);
  });
}

Result<NodePtr> IsNan(const Nodes& arguments) {
  return Map(arrow::boolean(), arguments, [](Row in, int64_t row, CellWriter& out) {
    out.Boolean(std::isnan(in[0].Real(row)));
  });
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
  const Family first = left->family();
  const Family second = right->family();
  if (first == Family::kNull) return NullConstant(right->type);
  if (second == Family::kNull) return NullConstant(left->type);
  if (IsTemporal(first) || IsTemporal(second)) return TimeArithmetic(op, left, right);
  if (!IsNumeric(first) || !IsNumeric(second)) {
    return InvalidArgument("{} needs numbers, not {}", op,
                           TypeName(IsNumeric(first) ? right->type : left->type));
  }
  ARROW_ASSIGN_OR_RAISE(Nodes operands, Unify({std::move(left), std::move(right)}));
  const TypePtr type = operands[0]->type;
  const char* kernel = op == '+'   ? "add"
                       : op == '-' ? "subtract"
                       : op == '*' ? "multiply"
                                   : "divide";
  if (FamilyOf(type) == Family::kFloat) {
    if (op != '%') return ApplyToFloats(kernel, std::move(operands));
    return Map(type, std::move(operands), [](Row in, int64_t row, CellWriter& out) {
      out.Real(std::fmod(in[0].Real(row), in[1].Real(row)));
    });
  }
  const bool is_wide = type->id() == Type::DECIMAL128;
  if (is_wide && op == '/') {
    return InvalidArgument("to divide a uint64 and a signed integer, cast one to the other's type");
  }
  if (!is_wide && op != '/' && op != '%') return ApplyArrow(type, kernel, std::move(operands));
  return Map(type, std::move(operands),
             [op](Row in, int64_t row, CellWriter& out) { IntegerArithmetic(op, in, row, out); },
             {.fallible = true});
}

}  // namespace lance_nd::sql
