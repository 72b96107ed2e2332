#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "archive/sources/found_file.h"
#include "archive/sources/patterns.h"
#include "lance_nd/netcdf.h"

/// Finds the files of an archive.
namespace lance_nd::archive {

/// Looks at one location. A file that is not there has a `fault`.
FoundFile LookAt(const std::string& uri, const StorageOptions& storage);

struct Listing {
  /// In the order of their paths. Each stands once, however many ways lead to it.
  std::vector<FoundFile> files;
  std::vector<SkippedFile> unlisted_folders;
  /// Those of the sources that gave nothing at all.
  std::vector<std::string> empty_sources;
  /// See `IngestResult::files_passed_over`.
  int64_t passed_over = 0;
};

/// A plain local path is taken as it is, even if nothing is there.
Result<Listing> FindFiles(const std::vector<std::string>& sources, const IngestOptions& options);

Status NothingIn(const std::string& source, std::string_view engine);

/// The same for all ways to reach a file through links to its folders. Safe to share between
/// threads.
class Places {
 public:
  std::string Of(const std::string& uri);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> real_folders_;
};

}  // namespace lance_nd::archive
