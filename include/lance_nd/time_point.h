#pragma once

#include <chrono>
#include <string>

namespace lance_nd {

using TimePoint = std::chrono::sys_time<std::chrono::nanoseconds>;

/// ISO 8601 in UTC, such as "2026-03-01T12:00:00.250000Z".
std::string FormatTime(TimePoint time);

}  // namespace lance_nd
