#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "model/values/numbers.h"

/// What stands in a file where there is no value.
namespace lance_nd::model {

/// What libnetcdf gives for a value that was never written. Bytes have too few values to spare one.
inline std::optional<Number> DefaultFill(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::INT16:
      return -32'767;
    case arrow::Type::UINT16:
      return 65'535;
    case arrow::Type::INT32:
      return -2'147'483'647;
    case arrow::Type::UINT32:
      return 4'294'967'295;
    case arrow::Type::INT64:
      return -9'223'372'036'854'775'806;
    case arrow::Type::UINT64:
      return 18'446'744'073'709'551'614U;
    case arrow::Type::FLOAT:
    case arrow::Type::DOUBLE:
      return 0x1.ep122;
    default:
      return std::nullopt;
  }
}

/// The value that `number` becomes in `T`: the nearest float, or the very integer.
template <typename T>
std::optional<T> StoredAs(Number number) {
  const bool is_within =
      number >= std::numeric_limits<T>::lowest() && number <= std::numeric_limits<T>::max();
  if constexpr (std::is_integral_v<T>) {
    if (!is_within || number != std::trunc(number)) return std::nullopt;
  } else if (!is_within && !std::isinf(number)) {
    return std::nullopt;
  }
  return static_cast<T>(number);
}

/// Files fill a char array with blanks or NULs.
inline std::string_view WithoutPadding(std::string_view text) {
  while (!text.empty() && (text.back() == ' ' || text.back() == '\0')) text.remove_suffix(1);
  return text;
}

}  // namespace lance_nd::model
