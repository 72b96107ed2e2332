#include "base/quantities.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include <arrow/util/string.h>

#include "base/errors.h"

namespace lance_nd {
namespace {

constexpr double kLargest = 9e18;

struct Quantity {
  double number = 0;
  std::string unit;
};

std::optional<Quantity> Split(std::string_view text) {
  Quantity quantity;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), quantity.number,
                                      std::chars_format::fixed);
  if (parsed.ec != std::errc() || !std::isfinite(quantity.number) || quantity.number < 0) {
    return std::nullopt;
  }
  for (const char c : text.substr(parsed.ptr - text.data())) {
    if (c != ' ') quantity.unit += c;
  }
  return quantity;
}

std::optional<double> BytesIn(std::string_view spelling) {
  const std::string unit = arrow::internal::AsciiToLower(spelling);
  if (unit.empty() || unit == "b") return 1;
  const size_t prefix = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (prefix == std::string_view::npos ||
      (!rest.empty() && rest != "b" && rest != "ib" && rest != "i")) {
    return std::nullopt;
  }
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(prefix + 1));
}

}  // namespace

arrow::Result<int64_t> ParseSize(std::string_view text) {
  const auto quantity = Split(text);
  const auto factor = quantity ? BytesIn(quantity->unit) : std::nullopt;
  if (!factor || quantity->number * *factor > kLargest) {
    return InvalidArgument("'{}' is no size; write it like 128MiB or 1.5g", text);
  }
  return static_cast<int64_t>(quantity->number * *factor);
}

arrow::Result<std::chrono::nanoseconds> ParseAge(std::string_view text) {
  // Case matters here: whoever writes "6M" may mean months, and must not get minutes.
  constexpr std::array<std::pair<std::string_view, double>, 6> kSeconds = {
      {{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}}};
  const auto quantity = Split(text);
  for (const auto& [unit, seconds] : kSeconds) {
    if (!quantity || (quantity->unit != unit && text != "0")) continue;
    return std::chrono::nanoseconds(
        static_cast<int64_t>(std::min(quantity->number * seconds * 1e9, kLargest)));
  }
  return InvalidArgument("'{}' is no age; write it like 7d, 36h, 90m or 0s", text);
}

arrow::Result<std::chrono::nanoseconds> ParseSeconds(std::string_view text) {
  const auto quantity = Split(text);
  return quantity && quantity->unit.empty() ? ParseAge(std::string(text) + "s") : ParseAge(text);
}

}  // namespace lance_nd
