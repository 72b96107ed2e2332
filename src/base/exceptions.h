#pragma once

#include <stdexcept>

#include "base/errors.h"

namespace lance_nd {

/// For the rare failure of an accessor. `CaughtError` gives the status back.
struct StatusError : std::runtime_error {
  explicit StatusError(Status status)
      : std::runtime_error(status.message()), status(std::move(status)) {}

  Status status;
};

/// For a `catch (...)` block: the exception as an error. It may come from a failed allocation, from
/// a library, or from the caller's own callback.
Status CaughtError();

/// Runs `body`, which returns a `Status` or `Result`, and reports an exception in that. For the
/// body of a thread, and for callers that add to an error where it happened.
template <typename Body>
auto RunCatching(const Body& body) -> decltype(body()) try {
  return body();
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
