#include "sql/functions/casts.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <utility>

#include <arrow/compute/cast.h>

#include "sql/binding/literals.h"
#include "sql/functions/times.h"

namespace lance_nd::sql {
namespace {

using arrow::TimeUnit;
using arrow::Type;

std::optional<Int128> ParseInteger(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::optional<uint64_t> magnitude = ParseNumber<uint64_t>(text);
  if (!magnitude) return std::nullopt;
  return negative ? -Int128{*magnitude} : Int128{*magnitude};
}

template <typename Float>
std::optional<double> ParseFloat(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Float value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() || text.empty() || text.ends_with(')')) return std::nullopt;
  if (error == std::errc{}) return value;
  // Out of range, which rounds to zero or to infinity.
  long double wide = 0;
  if (std::from_chars(text.begin(), text.end(), wide).ec == std::errc{}) {
    return static_cast<Float>(wide);
  }
  const bool tiny = text.find('-', 1) != std::string_view::npos;
  return std::copysign(tiny ? 0.0 : INFINITY, text.starts_with('-') ? -1.0 : 1.0);
}

std::optional<Int128> ParseBoolean(std::string_view text) {
  const std::string word = AsciiToLower(text);
  const auto abbreviates = [&](std::string_view full) {
    return !word.empty() && full.starts_with(word);
  };
  if (abbreviates("true") || abbreviates("yes") || word == "on" || word == "1") return 1;
  if (abbreviates("false") || abbreviates("no") || word == "of" || word == "off" || word == "0") {
    return 0;
  }
  return std::nullopt;
}

/// The shortest digits that read back as `value`, laid out as Lance does.
template <typename Float>
std::string FormatFloat(Float value) {
  if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  char buffer[32] = {};
  std::to_chars(buffer, std::end(buffer) - 1, std::abs(value), std::chars_format::scientific);
  std::string digits(buffer, std::strchr(buffer, 'e'));
  const auto exponent = static_cast<int>(*ParseInteger(buffer + digits.size() + 1));
  const std::string sign = std::signbit(value) ? "-" : "";
  constexpr bool kIsDouble = sizeof(Float) == sizeof(double);
  if (exponent < (kIsDouble ? -5 : -6) || exponent >= (kIsDouble ? 16 : 13)) {
    return fmt::format("{}{}e{}", sign, digits, exponent);
  }
  std::erase(digits, '.');
  if (exponent < 0) return sign + "0." + std::string(-exponent - 1, '0') + digits;
  digits.resize(std::max<size_t>(digits.size(), exponent + 2), '0');
  return sign + digits.insert(exponent + 1, ".");
}

std::string FormatCell(const DatumView& cells, int64_t i) {
  const Type::type id = cells.type()->id();
  switch (cells.family()) {
    case Family::kBoolean:
      return cells.Integer(i) != 0 ? "true" : "false";
    case Family::kFloat:
      return id == Type::DOUBLE ? FormatFloat(cells.Real(i))
                                : FormatFloat(static_cast<float>(cells.Real(i)));
    case Family::kText:
      return std::string(cells.Text(i));
    case Family::kInstant: {
      const model::CivilTime civil = CivilTimeAt(cells, i);
      if (id == Type::DATE32) return FormatDate(civil.date);
      const bool zoned =
          id == Type::TIMESTAMP &&
          model::CalendarOf(*cells.type()) == model::Calendar::kProleptic &&
          !static_cast<const arrow::TimestampType&>(*cells.type()).timezone().empty();
      return FormatCivil(civil) + (zoned ? "Z" : "");
    }
    default:
      return fmt::format("{}", cells.Integer(i));
  }
}

/// A cell as a boolean, an integer or a time, before the check of its range.
std::optional<Int128> ToInteger(const DatumView& cells, int64_t i, const TypePtr& type, Family to) {
  if (cells.family() == Family::kText) {
    if (to == Family::kBoolean) return ParseBoolean(Trimmed(cells.Text(i)));
    if (to == Family::kInteger) return ParseInteger(Trimmed(cells.Text(i)));
    const std::optional<Int128> instant = ParseInstant(cells.Text(i), model::CalendarOf(*type));
    return instant ? std::optional(model::FloorDivide(*instant, NanosPerTick(type))) : std::nullopt;
  }
  if (to == Family::kBoolean) return cells.Real(i) != 0 ? 1 : 0;
  if (cells.family() == Family::kFloat) {
    const double value = cells.Real(i);
    return std::abs(value) < 1e30 ? std::optional(static_cast<Int128>(value)) : std::nullopt;
  }
  if (!IsTemporal(cells.family()) || !IsTemporal(to)) return cells.Integer(i);
  const std::optional<Int128> nanos =
      SameFields(InstantAt(cells, i), model::CalendarOf(*cells.type()), model::CalendarOf(*type));
  if (!nanos) return std::nullopt;
  return type->id() == Type::DATE32 ? model::FloorDivide(*nanos, kNanosPerDay)
                                    : *nanos / NanosPerTick(type);
}

/// Returns false, and writes nothing, if the value has no counterpart in `type`.
bool CastCell(const DatumView& cells, int64_t i, const TypePtr& type, CellWriter& out) {
  const Family to = FamilyOf(type);
  if (to == Family::kText || to == Family::kBytes) {
    out.Text(FormatCell(cells, i));
  } else if (to != Family::kFloat) {
    const std::optional<Int128> value = ToInteger(cells, i, type, to);
    if (!value || (to != Family::kBoolean && !RangeOf(type).Holds(*value))) return false;
    out.Integer(*value);
  } else if (cells.family() == Family::kText) {
    const std::string_view text = Trimmed(cells.Text(i));
    const auto value =
        type->id() == Type::FLOAT ? ParseFloat<float>(text) : ParseFloat<double>(text);
    if (!value) return false;
    out.Real(*value);
  } else if (type->id() == Type::FLOAT && cells.family() != Family::kFloat) {
    out.Real(static_cast<float>(cells.Integer(i)));  // By way of double it would be rounded twice.
  } else {
    out.Real(cells.Real(i));
  }
  return true;
}

bool CanCast(const TypePtr& source, const TypePtr& target) {
  const Family from = FamilyOf(source);
  const Family to = FamilyOf(target);
  const bool plain_target = IsNumeric(to) || to == Family::kBoolean || to == Family::kText;
  switch (from) {
    case Family::kBoolean:
      return plain_target;
    case Family::kFloat:
      return plain_target && (to != Family::kText || source->id() != Type::HALF_FLOAT);
    case Family::kInteger:
      return plain_target || to == Family::kInstant;
    case Family::kText:
      return plain_target || to == Family::kInstant || to == Family::kBytes;
    case Family::kInstant:
      return IsNumeric(to) || to == from || to == Family::kText;
    case Family::kDuration:
      return IsNumeric(to) || to == from;
    default:
      return false;
  }
}

/// Whether no value can fail, and Arrow's vectorised cast gives Lance's result.
bool ArrowCastsAlike(const TypePtr& from, const TypePtr& to) {
  if (arrow::is_integer(from->id()) && arrow::is_integer(to->id())) {
    return RangeOf(to).Holds(RangeOf(from).min) && RangeOf(to).Holds(RangeOf(from).max);
  }
  return arrow::is_numeric(from->id()) && (to->id() == Type::FLOAT || to->id() == Type::DOUBLE);
}

}  // namespace

Result<Datum> Convert(const Datum& values, const TypePtr& type) {
  if (values.type()->Equals(type)) return values;
  auto options = arrow::compute::CastOptions::Safe(type);
  options.allow_float_truncate = true;
  return CastWithArrow(values, options);
}

Result<NodePtr> Cast(NodePtr node, const TypePtr& type, OnFailure on_failure) {
  if (node->type->Equals(type)) return node;
  const Family from = node->family();
  const Family to = FamilyOf(type);
  if (from == Family::kNull) return NullConstant(type);
  if ((from == Family::kList && to == from) || ArrowCastsAlike(node->type, type)) {
    return Apply(type, {std::move(node)}, [type](const std::vector<Datum>& values, const Batch&) {
      return Convert(values[0], type);
    });
  }
  if (IsNumeric(to) && model::CalendarOf(*node->type) != model::Calendar::kProleptic) {
    // The number counts from the Gregorian 1970.
    ARROW_ASSIGN_OR_RAISE(node,
                          Cast(node, model::TimeType(model::Calendar::kProleptic), on_failure));
  }
  if (!CanCast(node->type, type)) {
    return InvalidArgument("cannot cast {} to {}", TypeName(node->type), TypeName(type));
  }
  const bool always_works = to == Family::kText || type == WideInteger() ||
                            (from == to && type == model::TimeType(model::Calendar::kAnyDate)) ||
                            (to == Family::kFloat && from != Family::kText);
  const auto cast = [type, on_failure](Views in, int64_t row, CellWriter& out) {
    if (CastCell(in[0], row, type, out)) return;
    if (on_failure == OnFailure::kNull) return out.Null();
    out.Refuse(
        fmt::format("cannot cast '{}' to {}", Printable(FormatCell(in[0], row)), TypeName(type)));
  };
  return Map(type, {std::move(node)}, cast,
             {.fallible = on_failure == OnFailure::kFail && !always_works});
}

Result<NodePtr> NumberAsText(NodePtr number) {
  return Map(arrow::utf8(), {std::move(number)}, [](Views in, int64_t row, CellWriter& out) {
    const std::string text = FormatCell(in[0], row);
    out.Text(std::string_view(text).substr(0, text.size() - (text.ends_with(".0") ? 2 : 0)));
  });
}

Result<TypePtr> TypeFromSql(std::string_view name, bool in_call) {
  std::string canonical(name);
  if (canonical.starts_with("datetime")) canonical.replace(0, 8, "timestamp");
  if (canonical.starts_with("integer")) canonical.replace(0, 7, "int");
  const std::pair<std::string_view, TypePtr> types[] = {
      {"boolean", arrow::boolean()},
      {"tinyint", arrow::int8()},
      {"smallint", arrow::int16()},
      {"int", arrow::int32()},
      {"bigint", arrow::int64()},
      {"tinyint unsigned", arrow::uint8()},
      {"smallint unsigned", arrow::uint16()},
      {"int unsigned", arrow::uint32()},
      {"bigint unsigned", arrow::uint64()},
      {"float", arrow::float32()},
      {"real", arrow::float32()},
      {"double", arrow::float64()},
      {"double precision", arrow::float64()},
      {"string", arrow::utf8()},
      {"text", arrow::utf8()},
      {"varchar", arrow::utf8()},
      {"binary", arrow::binary()},
      {"date", arrow::date32()},
      {"timestamp", arrow::timestamp(in_call ? TimeUnit::NANO : TimeUnit::MICRO)},
      {"timestamp(0)", arrow::timestamp(TimeUnit::SECOND)},
      {"timestamp(3)", arrow::timestamp(TimeUnit::MILLI)},
      {"timestamp(6)", arrow::timestamp(TimeUnit::MICRO)},
      {"timestamp(9)", arrow::timestamp(TimeUnit::NANO)}};
  for (const auto& [candidate, type] : types) {
    if (candidate == canonical) return type;
  }
  return InvalidArgument(
      "the type {} is not supported; use boolean, tinyint, smallint, int, bigint, float, double, "
      "string, binary, date or timestamp",
      Printable(name));
}

Result<Nodes> Unify(Nodes nodes) {
  TypePtr time = arrow::null();
  TypePtr values = arrow::null();
  bool has_number = false;
  for (const NodePtr& node : nodes) {
    has_number |= IsNumeric(node->family());
    if (node->family() == Family::kInstant && (!node->value || time->id() == Type::NA)) {
      time = node->type;
    }
    if (node->value && !node->is_typed) continue;
    values = CommonType(values, node->type).ValueOr(values);
  }
  TypePtr type = arrow::null();
  for (NodePtr& node : nodes) {
    if (has_number && node->family() == Family::kText &&
        (!node->value || node->is_null() || SpelledNumber(DatumView(node->value).Text(0)))) {
      ARROW_ASSIGN_OR_RAISE(node, TextAsNumber(node));
    } else if (has_number && node->family() == Family::kBoolean) {
      ARROW_ASSIGN_OR_RAISE(node, Cast(node, arrow::int8()));
    }
    ARROW_ASSIGN_OR_RAISE(node, Adapt(node, values));
    ARROW_ASSIGN_OR_RAISE(node, TextAsTime(node, time));
    ARROW_ASSIGN_OR_RAISE(type, CommonType(type, node->type));
  }
  for (NodePtr& node : nodes) {
    ARROW_ASSIGN_OR_RAISE(node, Cast(node, type));
  }
  return nodes;
}

}  // namespace lance_nd::sql
