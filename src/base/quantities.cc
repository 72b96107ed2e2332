#include "base/quantities.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/errors.h"
#include "base/text.h"

namespace lance_nd {
namespace {

constexpr double kLargest = 9e18;

/// Takes a number that is not negative from the start of `text`.
std::optional<double> TakeAmount(std::string_view& text, std::chars_format format) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, format);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

std::optional<double> BytesIn(std::string_view spelling) {
  const std::string unit = AsciiToLower(spelling);
  if (unit.empty() || unit == "b") return 1;
  const size_t prefix = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (prefix == std::string_view::npos ||
      (!rest.empty() && rest != "b" && rest != "ib" && rest != "i")) {
    return std::nullopt;
  }
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(prefix + 1));
}

// Case matters here: whoever writes "6M" may mean months, and must not get minutes.
std::optional<double> NanosecondsIn(std::string_view unit) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"ms msec millis", 1e6},
                                                            {"s sec secs second seconds", 1e9},
                                                            {"m min mins minute minutes", 60e9},
                                                            {"h hr hour hours", 3600e9},
                                                            {"d", 86400e9},
                                                            {"w", 604800e9}};
  for (const auto& [names, nanoseconds] : kUnits) {
    if (std::ranges::count(arrow::internal::SplitString(names, ' '), unit) > 0) return nanoseconds;
  }
  return std::nullopt;
}

}  // namespace

arrow::Result<int64_t> ParseSize(std::string_view text) {
  std::string_view unit = text;
  const auto amount = TakeAmount(unit, std::chars_format::fixed);
  const auto factor = BytesIn(Trimmed(unit));
  if (!amount || !factor || *amount * *factor > kLargest) {
    return InvalidArgument("'{}' is no size; write it like 128MiB or 1.5g", text);
  }
  return static_cast<int64_t>(*amount * *factor);
}

arrow::Result<std::chrono::nanoseconds> ParseAge(std::string_view text) {
  double total = 0;
  std::string_view rest = text == "0" ? "0s" : text;
  do {
    const auto amount = TakeAmount(rest, std::chars_format::general);
    const std::string_view unit = rest.substr(0, rest.find_first_of("0123456789"));
    const auto factor = NanosecondsIn(Trimmed(unit));
    if (!amount || !factor) {
      return InvalidArgument("'{}' is no age; write it like 7d, 36h, 90m or 0s", text);
    }
    total += *amount * *factor;
    rest.remove_prefix(unit.size());
  } while (!rest.empty());
  return std::chrono::nanoseconds(static_cast<int64_t>(std::min(total, kLargest)));
}

arrow::Result<std::chrono::nanoseconds> ParseSeconds(std::string_view text) {
  return ParseNumber<double>(Trimmed(text)) >= 0 ? ParseAge(std::string(text) + "s")
                                                 : ParseAge(text);
}

}  // namespace lance_nd
