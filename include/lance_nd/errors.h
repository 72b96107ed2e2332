#pragma once

#include <string>
#include <string_view>

#include <arrow/status.h>

namespace lance_nd {

/// What went wrong, sorted by what the caller should do next.
enum class ErrorKind {
  /// No error, or one that only the status code describes, such as a full disk or a cancellation.
  kOther,
  kTableNotFound,
  kTableExists,
  kVersionNotFound,
  /// Not a lance-nd table, or one that uses a feature this library does not implement.
  kInvalidTable,
  kSchemaMismatch,
  /// Another commit made this one impossible. The table is unchanged.
  kCommitConflict,
  /// The commit may or may not have landed. Look at the table before trying again.
  kCommitUnknown,
  kCorrupt,
  kInvalidArgument,
};

ErrorKind KindOf(const arrow::Status& status);

/// The kind as it is written in the documentation, for example "TableNotFound".
std::string_view KindName(ErrorKind kind);

arrow::Status MakeError(ErrorKind kind, std::string message);

}  // namespace lance_nd
