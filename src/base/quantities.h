#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include <arrow/result.h>

namespace lance_nd {

/// "128MiB", "1.5g", "4096". "kB", "MB" and so on count in thousands, all others in 1024s.
arrow::Result<int64_t> ParseSize(std::string_view text);

/// "7d", "36h", "90m", "0s", "2w"; also as Lance's options have it: "500ms", "1m 30s", "2 hours".
arrow::Result<std::chrono::nanoseconds> ParseAge(std::string_view text);

/// An age, or a plain number of seconds.
arrow::Result<std::chrono::nanoseconds> ParseSeconds(std::string_view text);

}  // namespace lance_nd
