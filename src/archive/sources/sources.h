#pragma once

#include <mutex>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "archive/sources/patterns.h"
#include "lance_nd/netcdf.h"
#include "model/source.h"
#include "store/store.h"

/// Finds the files of an archive.
namespace lance_nd::archive {

struct FoundFile {
  /// A local path as it was given, or the URI of an object.
  std::string path;
  /// Its `SourceUri`, which holds whatever the working folder.
  std::string uri;
  /// Why nothing more is known of it, if so.
  Status fault;
  int64_t size = 0;
  TimePoint modified;
  /// See `model::Source`.
  uint64_t stamp = 0;
  /// When anything about it last changed, and when it was made. The latter may be unknown, and 0.
  TimePoint changed, born;
  /// Of an object; see `store::FileInfo`.
  uint64_t revision = 0;
  /// It is not among the sources, but at a place that a row remembers.
  bool is_from_row = false;
  /// Empty unless it is a symbolic link: where that leads in the end.
  std::string target;
  /// The locations of the other links to it that were found.
  std::vector<std::string> links;

  bool is_remote() const;
  /// What a row from it would record, but for the checksum.
  model::Source AsSource() const;
  /// What a task needs to read it.
  auto Fields() { return std::tie(path, uri, fault, size, modified, stamp, revision); }
};

/// Looks at one location. A file that is not there has a `fault`.
FoundFile LookAt(const std::string& uri, const StorageOptions& storage);

struct Listing {
  /// In the order of their paths. Each stands once, however many ways lead to it.
  std::vector<FoundFile> files;
  std::vector<SkippedFile> unlisted_folders;
  /// Those of the sources that gave nothing at all.
  std::vector<std::string> empty_sources;
};

/// A plain local path is taken as it is, even if nothing is there.
Result<Listing> FindFiles(const std::vector<std::string>& sources, const IngestOptions& options);

Status NothingIn(const std::string& source);

/// The same for all ways to reach a file through links to its folders. Safe to share between
/// threads.
class Places {
 public:
  std::string Of(const std::string& uri);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> real_folders_;
};

/// With all links resolved, as far as they lead anywhere.
std::string RealPath(const std::string& uri);

}  // namespace lance_nd::archive
