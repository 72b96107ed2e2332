#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"

namespace lance_nd {

/// Makes the input a finding unless the condition holds.
inline void Expect(bool condition, std::string_view what) {
  if (condition) return;
  fmt::print(stderr, "expected: {}\n", what);
  std::abort();
}

template <typename T>
T ExpectValue(Result<T> result) {
  Expect(result.ok(), "no error, but got " + result.status().ToString());
  return std::move(result).ValueUnsafe();
}

/// Whether it is OK. A refusal must blame the input, in words that can be shown.
inline bool Accepted(const Status& status) {
  if (status.ok()) return true;
  const ErrorKind kind = KindOf(status);
  Expect((kind == ErrorKind::kInvalidArgument || kind == ErrorKind::kCorrupt) &&
             IsUtf8(status.message()),
         "a clear refusal, not " + status.ToString());
  return false;
}

}  // namespace lance_nd
