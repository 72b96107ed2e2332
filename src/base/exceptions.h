#pragma once

#include "base/errors.h"

namespace lance_nd {

/// For a `catch (...)` block: the exception as an error. It may come from a failed allocation, from
/// a library, or from the caller's own callback.
Status CaughtError();

/// For the body of a thread, from which an exception would end the process.
template <typename Body>
Status RunCatching(const Body& body) try {
  return body();
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
