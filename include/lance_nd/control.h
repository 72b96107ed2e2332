#pragma once

#include <cstdint>
#include <functional>

#include <arrow/util/cancel.h>

namespace lance_nd {

/// Lets a caller watch and stop long work.
struct Control {
  /// Work that is stopped returns `Status::Cancelled` and leaves the table as it was.
  arrow::StopToken stop;
  /// Called from any thread, but from one at a time.
  std::function<void(int64_t done, int64_t total)> progress;
};

}  // namespace lance_nd
