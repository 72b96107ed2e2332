#include "lance_nd/time_point.h"

#include <fmt/chrono.h>

namespace lance_nd {

std::string FormatTime(TimePoint time) {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  const auto micros = std::chrono::floor<std::chrono::microseconds>(time) - second;
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(second.time_since_epoch().count()),
                     micros.count());
}

}  // namespace lance_nd
