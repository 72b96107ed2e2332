#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "formats/worker/channel.h"

namespace lance_nd::netcdf {

/// The content of a local file, inflated if it is gzip. Errors do not name the file. A large file
/// is mapped, so reading it raises SIGBUS if it shrinks.
class SourceBytes {
 public:
  static Result<SourceBytes> Open(const std::string& path);

  std::string_view bytes() const;
  int64_t mtime_ns() const;
  int64_t size_on_disk() const { return opened_.st_size; }

  /// Of the bytes on disk.
  std::string Checksum() const;

  /// Fails if the file has been written to since `Open`.
  Status CheckUnchanged() const;

 private:
  FileDescriptor file_;
  struct stat opened_{};
  std::shared_ptr<arrow::Buffer> content_;
  /// Set if the bytes on disk were let go after inflating.
  std::string checksum_;
};

}  // namespace lance_nd::netcdf
