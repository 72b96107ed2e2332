#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type_traits.h>
#include <arrow/util/float16.h>

/// Reading Arrow values without caring for their exact type.
namespace lance_nd::model {

using TypePtr = std::shared_ptr<arrow::DataType>;
using ArrayPtr = std::shared_ptr<arrow::Array>;

/// Calls `visit` with a zero of the C++ type of an integer, a float32, a float64 or a time. Returns
/// false, without a call, for any other type.
template <typename Visit>
bool VisitNativeType(const arrow::DataType& type, const Visit& visit) {
  const auto as = [&](auto zero) {
    visit(zero);
    return true;
  };
  const arrow::Type::type id = type.id();
  if (id == arrow::Type::FLOAT) return as(float{});
  if (id == arrow::Type::DOUBLE) return as(double{});
  if (!arrow::is_integer(id) && !arrow::is_temporal(id) && id != arrow::Type::DURATION)
    return false;
  const bool is_unsigned = arrow::is_unsigned_integer(id);
  switch (type.byte_width()) {
    case 1:
      return is_unsigned ? as(uint8_t{}) : as(int8_t{});
    case 2:
      return is_unsigned ? as(uint16_t{}) : as(int16_t{});
    case 4:
      return is_unsigned ? as(uint32_t{}) : as(int32_t{});
    default:
      return is_unsigned ? as(uint64_t{}) : as(int64_t{});
  }
}

/// Calls `visit(number_at)`, where `number_at(i)` gives a value in its native C++ type. Booleans
/// and times count as numbers. Returns false, without a call, for any other type.
template <typename Visit>
bool VisitNumbers(const arrow::Array& values, const Visit& visit) {
  const arrow::Type::type type = values.type_id();
  if (type == arrow::Type::HALF_FLOAT) {
    visit([bits = values.data()->GetValues<uint16_t>(1)](int64_t i) {
      return arrow::util::Float16::FromBits(bits[i]).ToFloat();
    });
    return true;
  }
  if (type == arrow::Type::BOOL) {
    visit([&](int64_t i) { return int{static_cast<const arrow::BooleanArray&>(values).Value(i)}; });
    return true;
  }
  return VisitNativeType(*values.type(), [&]<typename T>(T) {
    visit([numbers = values.data()->GetValues<T>(1)](int64_t i) { return numbers[i]; });
  });
}

/// For a timestamp or a duration.
inline int64_t NanosPerTick(const arrow::DataType& type) {
  constexpr int64_t kNanos[] = {1'000'000'000, 1'000'000, 1'000, 1};
  return kNanos[type.id() == arrow::Type::TIMESTAMP
                    ? static_cast<const arrow::TimestampType&>(type).unit()
                    : static_cast<const arrow::DurationType&>(type).unit()];
}

/// Holds every 64-bit integer and every double exactly.
using Number = long double;

/// Empty for a null, or if the array holds no numbers.
inline std::optional<Number> NumberAt(const arrow::Array& values, int64_t index) {
  std::optional<Number> number;
  if (values.IsValid(index)) {
    VisitNumbers(values, [&](const auto& number_at) { number = number_at(index); });
  }
  return number;
}

/// Empty for a null, or if the array holds neither text nor bytes.
inline std::optional<std::string_view> TextAt(const arrow::Array& values, int64_t index) {
  if (values.IsNull(index)) return std::nullopt;
  if (arrow::is_binary_like(values.type_id())) {
    return static_cast<const arrow::BinaryArray&>(values).GetView(index);
  }
  if (arrow::is_large_binary_like(values.type_id())) {
    return static_cast<const arrow::LargeBinaryArray&>(values).GetView(index);
  }
  return std::nullopt;
}

}  // namespace lance_nd::model
