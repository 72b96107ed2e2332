#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"

namespace lance_nd::fuzz {

/// Makes the input a finding unless the promise holds.
inline void Require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "Broken: {}\n", promise);
  std::abort();
}

inline void RequireOk(const Status& status) { Require(status.ok(), status.ToString()); }

template <typename T>
T RequireOk(Result<T> result) {
  RequireOk(result.status());
  return result.MoveValueUnsafe();
}

/// Whether it is OK. A refusal must blame the input, in words that can be shown.
inline bool Accepted(const Status& status) {
  if (status.ok()) return true;
  const ErrorKind kind = KindOf(status);
  Require((kind == ErrorKind::kInvalidArgument || kind == ErrorKind::kCorrupt) &&
              IsUtf8(status.message()),
          "a clear refusal, not " + status.ToString());
  return false;
}

}  // namespace lance_nd::fuzz
