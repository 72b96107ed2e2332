#include "read/describe/value_range.h"

#include <array>
#include <charconv>
#include <tuple>

#include "model/values/types.h"

namespace lance_nd::read {

CalendarTime CalendarTime::Of(model::Number ticks, const arrow::DataType& type) {
  return {model::CalendarOf(type),
          model::Int128{static_cast<int64_t>(ticks)} * model::NanosPerTick(type)};
}

bool CalendarTime::operator<(const CalendarTime& other) const {
  if (calendar == other.calendar) return nanos < other.nanos;
  const auto fields = [](const model::CivilTime& civil) {
    return std::tuple(civil.date.year, civil.date.month, civil.date.day, civil.time);
  };
  return fields(civil()) < fields(other.civil());
}

double AsPrinted(model::Number number, const arrow::DataType& type) {
  if (number == 0) return 0;  // Stats give a zero of either sign.
  auto wide = static_cast<double>(number);
  if (type.id() != arrow::Type::FLOAT) return wide;
  std::array<char, 32> text{};
  const char* const end = std::to_chars(text.begin(), text.end(), static_cast<float>(wide)).ptr;
  std::from_chars(text.data(), end, wide);
  return wide;
}

}  // namespace lance_nd::read
