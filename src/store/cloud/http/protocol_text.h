#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "lance_nd/time_point.h"

// The small pieces of text that protocols and configuration files are made of.
namespace lance_nd::store {

/// Leaves out empty pieces.
std::vector<std::string_view> Split(std::string_view text, char separator);

/// What lies before and after the first `separator`, trimmed.
std::pair<std::string_view, std::string_view> Cut(std::string_view text, char separator);

/// Digits only.
std::optional<int64_t> ParseCount(std::string_view text);

/// ISO 8601 with a zone, or HTTP's "Sun, 06 Nov 1994 08:49:37 GMT".
std::optional<TimePoint> ParseServerTime(const std::string& text);

std::string FormatHttpTime(TimePoint time);

/// Of keys, tokens and AWS's configuration.
inline constexpr size_t kMaxTextFileSize = 4 << 20;

/// The trimmed content of a local file. One that is too large is a `CapacityError`.
Result<std::string> ReadTextFile(const std::string& path);

/// Empty if it is not set.
std::string EnvironmentVariable(const std::string& name);

}  // namespace lance_nd::store
