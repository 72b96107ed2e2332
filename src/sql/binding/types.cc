#include "sql/binding/types.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "sql/syntax/source.h"

namespace lance_nd::sql {
namespace {

using arrow::Type;

TypePtr CommonInteger(const TypePtr& a, const TypePtr& b) {
  const IntegerRange first = RangeOf(a);
  const IntegerRange second = RangeOf(b);
  for (const TypePtr& type : {a, b, arrow::int16(), arrow::int32(), arrow::int64()}) {
    const IntegerRange range = RangeOf(type);
    if (range.Holds(std::min(first.min, second.min)) &&
        range.Holds(std::max(first.max, second.max))) {
      return type;
    }
  }
  return WideInteger();
}

TypePtr FloatWithInteger(const TypePtr& floating, const TypePtr& integer) {
  if (integer->byte_width() < floating->byte_width()) return floating;
  return integer->byte_width() <= 2 ? arrow::float32() : arrow::float64();
}

/// Times are compared as UTC, so a literal without a zone would be misread beside any other zone.
bool HasLocalZone(const arrow::DataType& type) {
  const std::string& zone = static_cast<const arrow::TimestampType&>(type).timezone();
  return !zone.empty() && zone != "UTC" && zone != "+00:00" &&
         model::CalendarOf(type) == model::Calendar::kProleptic;
}

}  // namespace

const TypePtr& WideInteger() {
  static const TypePtr type = arrow::decimal128(38, 0);
  return type;
}

Family FamilyOf(const TypePtr& type) {
  switch (type->id()) {
    case Type::NA:
      return Family::kNull;
    case Type::BOOL:
      return Family::kBoolean;
    case Type::STRING:
      return Family::kText;
    case Type::BINARY:
      return Family::kBytes;
    case Type::TIMESTAMP:
      return HasLocalZone(*type) ? Family::kOther : Family::kInstant;
    case Type::DATE32:
    case Type::DATE64:
      return Family::kInstant;
    case Type::DURATION:
      return Family::kDuration;
    case Type::LIST:
      return Family::kList;
    case Type::INTERVAL_MONTH_DAY_NANO:
      return Family::kInterval;
    case Type::DECIMAL128:
      return type->Equals(WideInteger()) ? Family::kInteger : Family::kOther;
    default:
      if (arrow::is_integer(type->id())) return Family::kInteger;
      return arrow::is_floating(type->id()) ? Family::kFloat : Family::kOther;
  }
}

Result<TypePtr> CommonType(const TypePtr& a, const TypePtr& b) {
  const Family first = FamilyOf(a);
  const Family second = FamilyOf(b);
  if (first == Family::kOther || second == Family::kOther) {
    return InvalidArgument("values of type {} can only be tested with IS NULL",
                           TypeName(first == Family::kOther ? a : b));
  }
  if (first == Family::kInterval || second == Family::kInterval) {
    return InvalidArgument("months and years have no fixed length; add them to a time instead");
  }
  if (first == Family::kNull) return b;
  if (second == Family::kNull || a == b) return a;
  if (first == Family::kFloat && second == Family::kInteger) return FloatWithInteger(a, b);
  if (first == Family::kInteger && second == Family::kFloat) return FloatWithInteger(b, a);
  if (first != second) {
    const bool one_is_list = first == Family::kList || second == Family::kList;
    return InvalidArgument(
        "cannot combine {} with {}; {}", TypeName(a), TypeName(b),
        one_is_list ? "use array_has, or pick an item with [1]" : "check the quotes, or use CAST");
  }
  switch (first) {
    case Family::kInteger:
      return CommonInteger(a, b);
    case Family::kFloat:
      return a->byte_width() >= b->byte_width() ? a : b;
    case Family::kInstant:
      if (model::CalendarOf(*a) != model::CalendarOf(*b)) {
        return model::TimeType(model::Calendar::kAnyDate);
      }
      if (a->id() != b->id()) return a->id() == Type::TIMESTAMP ? a : b;
      [[fallthrough]];
    case Family::kDuration:
      return NanosPerTick(a) <= NanosPerTick(b) ? a : b;
    case Family::kList: {
      ARROW_ASSIGN_OR_RAISE(const TypePtr item, CommonType(ItemType(a), ItemType(b)));
      return arrow::list(item);
    }
    default:
      return a;
  }
}

IntegerRange RangeOf(const TypePtr& type) {
  if (type->id() == Type::DECIMAL128) {
    constexpr Int128 kTenToThe19 = 10'000'000'000'000'000'000U;
    return {1 - kTenToThe19 * kTenToThe19, kTenToThe19 * kTenToThe19 - 1};
  }
  const Int128 count =
      static_cast<Int128>(__uint128_t{1} << static_cast<unsigned>(type->bit_width()));
  if (arrow::is_unsigned_integer(type->id())) return {0, count - 1};
  return {-count / 2, count / 2 - 1};
}

int64_t NanosPerTick(const TypePtr& type) {
  switch (type->id()) {
    case Type::DATE32:
      return kNanosPerDay;
    case Type::DATE64:
      return 1'000'000;
    default:
      return model::NanosPerTick(*type);
  }
}

std::string TypeName(const TypePtr& type) {
  if (type->id() == Type::LIST) return "list of " + TypeName(ItemType(type));
  if (type->id() == Type::STRUCT) return "struct";
  if (const auto calendar = model::CalendarOf(*type); calendar != model::Calendar::kProleptic) {
    return fmt::format("time of the {} calendar", CalendarName(calendar));
  }
  return Printable(type->ToString());
}

}  // namespace lance_nd::sql
