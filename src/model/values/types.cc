#include "model/values/types.h"

#include <array>

#include <arrow/type.h>

namespace lance_nd::model {
namespace {

constexpr int kCalendars = static_cast<int>(Calendar::kAnyDate) + 1;

}  // namespace

TypePtr WorkingType(const TypePtr& stored) {
  using arrow::Type;
  switch (stored->id()) {
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::DICTIONARY:
      return WorkingType(static_cast<const arrow::DictionaryType&>(*stored).value_type());
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      return arrow::list(WorkingType(ItemType(stored)));
    default:
      return stored;
  }
}

const TypePtr& TimeType(Calendar calendar) {
  static const auto types = [] {
    std::array<TypePtr, kCalendars> all;
    for (int i = 0; i < kCalendars; ++i) {
      const auto each = static_cast<Calendar>(i);
      all[i] =
          arrow::timestamp(arrow::TimeUnit::MICRO,
                           each == Calendar::kProleptic ? "" : std::string(CalendarName(each)));
    }
    return all;
  }();
  return types[static_cast<int>(calendar)];
}

Calendar CalendarOf(const arrow::DataType& type) {
  if (type.id() != arrow::Type::TIMESTAMP) return Calendar::kProleptic;
  const std::string& zone = static_cast<const arrow::TimestampType&>(type).timezone();
  for (int i = 0; !zone.empty() && i < kCalendars; ++i) {
    if (zone == CalendarName(static_cast<Calendar>(i))) return static_cast<Calendar>(i);
  }
  return Calendar::kProleptic;
}

bool IsNarrower(const arrow::DataType& type, const arrow::DataType& than) {
  if (type.id() == than.id() || !arrow::is_numeric(type.id()) || !arrow::is_numeric(than.id()) ||
      than.id() == arrow::Type::HALF_FLOAT) {
    return false;
  }
  if (arrow::is_floating(type.id()) && arrow::is_integer(than.id())) return false;
  return type.byte_width() < than.byte_width() || than.id() == arrow::Type::DOUBLE;
}

}  // namespace lance_nd::model
