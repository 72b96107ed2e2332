#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <arrow/util/cancel.h>

namespace lance_nd {

/// Lets a caller watch and stop long work.
struct Control {
  /// Work that is stopped returns `Status::Cancelled` and leaves the table as it was.
  arrow::StopToken stop;
  /// Called from any thread, but from one at a time.
  std::function<void(int64_t done, int64_t total)> progress;
};

/// Why a version or a tag was made, and by whom. Either may be empty.
struct CommitNote {
  std::string message;
  std::string author;

  bool operator==(const CommitNote&) const = default;
};

}  // namespace lance_nd
