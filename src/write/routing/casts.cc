#include "write/routing/casts.h"
#include "sql/evaluation/arrow_functions.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

namespace lance_nd::write {
namespace {

using arrow::DataType;
using arrow::Type;

enum Kind { kNoNumber, kBool, kUnsigned, kSigned, kFloat };

Kind KindOfType(const DataType& type) {
  if (type.id() == Type::BOOL) return kBool;
  if (arrow::is_unsigned_integer(type.id())) return kUnsigned;
  if (arrow::is_signed_integer(type.id())) return kSigned;
  return arrow::is_floating(type.id()) ? kFloat : kNoNumber;
}

// Applies `test` to the item types, if both types are lists to the same depth.
template <typename Test>
bool OnItems(const DataType& from, const DataType& to, const Test& test) {
  if (from.id() == Type::LIST && to.id() == Type::LIST) {
    return OnItems(*from.field(0)->type(), *to.field(0)->type(), test);
  }
  return test(from, to);
}

bool IsExactItemCast(const DataType& from, const DataType& to) {
  if (arrow::is_string(from.id()) && arrow::is_string(to.id())) return true;
  const Kind source = KindOfType(from);
  return source != kNoNumber && KindOfType(to) >= source && to.bit_width() > from.bit_width();
}

bool IsWideIntegerToDouble(const DataType& from, const DataType& to) {
  return (from.id() == Type::INT64 || from.id() == Type::UINT64) && to.id() == Type::DOUBLE;
}

template <typename T>
bool AnyRoundedByDouble(const arrow::ArrayData& values) {
  const T* numbers = values.GetValues<T>(1);
  for (int64_t i = 0; i < values.length; ++i) {
    const auto bits = static_cast<uint64_t>(numbers[i]);
    const uint64_t magnitude = std::cmp_less(numbers[i], 0) ? -bits : bits;
    const int significant = 64 - std::countl_zero(magnitude) - std::countr_zero(magnitude);
    if (significant > std::numeric_limits<double>::digits && values.IsValid(i)) return true;
  }
  return false;
}

Status Inexact(const DataType& to) {
  return Error(ErrorKind::kSchemaMismatch, "a value does not fit the type {}", to.ToString());
}

Result<std::shared_ptr<arrow::Array>> CastThroughDouble(const arrow::Array& values,
                                                        const TypePointer& to) {
  ARROW_ASSIGN_OR_RAISE(const auto wide, sql::CastWithArrow(values, arrow::float64()));
  return sql::CastWithArrow(*wide, to, arrow::compute::CastOptions::Unsafe());
}

}  // namespace

bool IsSafeCast(const DataType& from, const DataType& to) {
  return IsExactCast(from, to) || OnItems(from, to, IsWideIntegerToDouble);
}

bool IsExactCast(const DataType& from, const DataType& to) {
  return OnItems(from, to, IsExactItemCast);
}

bool IsSameKindCast(const DataType& from, const DataType& to) {
  return OnItems(from, to, [](const DataType& source, const DataType& target) {
    return KindOfType(source) != kNoNumber && KindOfType(target) >= KindOfType(source);
  });
}

bool IsSameText(const DataType& first, const DataType& second) {
  return OnItems(first, second, [](const DataType& one, const DataType& other) {
    return arrow::is_string(one.id()) && arrow::is_string(other.id());
  });
}

TypePointer PromotedType(const TypePointer& first, const TypePointer& second) {
  if (first->id() == Type::LIST && second->id() == Type::LIST) {
    const TypePointer item = PromotedType(first->field(0)->type(), second->field(0)->type());
    return item ? arrow::list(item) : nullptr;
  }
  for (const TypePointer& candidate :
       {arrow::uint8(), arrow::uint16(), arrow::uint32(), arrow::uint64(), arrow::int8(),
        arrow::int16(), arrow::int32(), arrow::int64(), arrow::float16(), arrow::float32(),
        arrow::float64()}) {
    const auto reaches = [&](const TypePointer& type) {
      return type->Equals(candidate) || IsSafeCast(*type, *candidate);
    };
    if (reaches(first) && reaches(second)) return candidate;
  }
  return nullptr;
}

Result<std::shared_ptr<arrow::Array>> Cast(const arrow::Array& values, const TypePointer& to,
                                           Rounding rounding) {
  const TypePointer& from = values.type();
  if (rounding == Rounding::kRefuse && KindOfType(*ItemType(to)) == kFloat &&
      HasLargeIntegers(*values.data())) {
    return Inexact(*to);
  }
  auto options = arrow::compute::CastOptions::Safe();
  options.allow_float_truncate =
      true;  // It would also refuse integers that a double holds exactly.
  // Arrow casts between half floats and only some other types.
  const bool is_half = from->id() == Type::HALF_FLOAT || to->id() == Type::HALF_FLOAT;
  auto result = is_half ? CastThroughDouble(values, to) : sql::CastWithArrow(values, to, options);
  if (result.status().IsInvalid()) return Inexact(*to);
  return result;
}

Result<file::Values> Cast(const file::Values& values, const TypePointer& from,
                          const TypePointer& to, Rounding rounding) {
  file::Values converted(std::max(to->byte_width(), 0));
  if (values.width() == 0) {  // All kinds of text are held alike.
    converted.Append(values, {0, values.count()});
  } else if (values.count() > 0) {
    const auto buffer = arrow::Buffer::Wrap(values.data().data(), values.data().size());
    const auto source = arrow::MakeArray(arrow::ArrayData::Make(
        from->id() == Type::BOOL ? arrow::uint8() : from, values.count(), {nullptr, buffer}, 0));
    ARROW_ASSIGN_OR_RAISE(const auto result, Cast(*source, to, rounding));
    converted.data().Append({result->data()->GetValues<uint8_t>(1, 0),
                             static_cast<size_t>(values.count() * converted.width())});
  }
  return converted;
}

bool HasLargeIntegers(const arrow::ArrayData& values) {
  switch (values.type->id()) {
    case Type::LIST:
      return HasLargeIntegers(*values.child_data[0]);
    case Type::INT64:
      return AnyRoundedByDouble<int64_t>(values);
    case Type::UINT64:
      return AnyRoundedByDouble<uint64_t>(values);
    default:
      return false;
  }
}

TypePointer ItemType(const TypePointer& type) {
  return type->id() == Type::LIST ? ItemType(type->field(0)->type()) : type;
}

}  // namespace lance_nd::write
