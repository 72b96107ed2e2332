#pragma once

#include <string_view>
#include <utility>

#include <arrow/result.h>
#include <arrow/status.h>
#include <fmt/core.h>

#include "lance_nd/errors.h"

namespace lance_nd {

using arrow::Result;
using arrow::Status;

template <typename... Args>
Status Error(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(kind, fmt::vformat(format, fmt::make_format_args(args...)));
}

template <typename... Args>
Status InvalidArgument(fmt::format_string<Args...> format, Args&&... args) {
  return Error(ErrorKind::kInvalidArgument, format, std::forward<Args>(args)...);
}

template <typename... Args>
Status Corrupt(fmt::format_string<Args...> format, Args&&... args) {
  return Error(ErrorKind::kCorrupt, format, std::forward<Args>(args)...);
}

/// Puts "`place`: " before the message of an error, and keeps its kind.
Status At(std::string_view place, const Status& status);

template <typename T>
Result<T> At(std::string_view place, Result<T> result) {
  if (result.ok()) return result;
  return At(place, result.status());
}

/// "cannot `action` `path`: " and the system's words for `error_number`.
Status SystemError(int error_number, std::string_view action, std::string_view path);

}  // namespace lance_nd
