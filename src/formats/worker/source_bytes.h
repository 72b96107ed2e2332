#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "formats/worker/channel.h"

namespace lance_nd::netcdf {

/// The content of a local file, inflated if it is compressed. Errors do not name the file. A large
/// file is mapped, so reading it raises SIGBUS if it shrinks.
class SourceBytes {
 public:
  /// Inflates into the file `scratch`, or without one into less than `most_bytes` of memory.
  /// `CapacityError` if there is not enough room.
  static Result<SourceBytes> Open(const std::string& path, int64_t most_bytes = 0,
                                  const std::string& scratch = {});

  std::string_view bytes() const;
  int64_t mtime_ns() const;
  int64_t size_on_disk() const { return opened_.st_size; }

  bool is_unpacked() const { return !checksum_.empty(); }

  /// Mapped pages count as this process's memory. They come back when they are next read.
  void LetGoOfPages() const;

  /// Of the bytes on disk.
  std::string Checksum() const;

  /// Fails if the file has been written to since `Open`.
  Status CheckUnchanged() const;

  /// What tells this file, as it was at `Open`, from any other state of its path.
  std::vector<int64_t> state() const;
  Status CheckState(const std::vector<int64_t>& expected) const;

 private:
  Status Unpack(int64_t most_bytes, const std::string& scratch);

  FileDescriptor file_;
  struct stat opened_{};
  std::shared_ptr<arrow::Buffer> content_;
  /// Set if the bytes on disk were let go after inflating.
  std::string checksum_;
};

}  // namespace lance_nd::netcdf
