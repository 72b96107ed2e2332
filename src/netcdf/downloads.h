#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <arrow/util/cancel.h>

#include "netcdf/sources.h"

namespace lance_nd::netcdf {

/// Local paths for some files, since libnetcdf reads no bucket. Objects are copied to a temporary
/// folder that goes with this object.
class Downloads {
 public:
  /// How many of the first files to take at once, so that the copies stay within bounds.
  static size_t CountToTake(std::span<const FoundFile> files);

  static Result<std::unique_ptr<Downloads>> Fetch(std::span<const FoundFile> files,
                                                  const StorageOptions& storage,
                                                  const arrow::StopToken& stop);

  Downloads() = default;
  Downloads(const Downloads&) = delete;
  Downloads& operator=(const Downloads&) = delete;
  ~Downloads();

  /// One for each file. For an object that has vanished or shrunk, nothing is there.
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::filesystem::path folder_;
  std::vector<std::string> paths_;
};

}  // namespace lance_nd::netcdf
