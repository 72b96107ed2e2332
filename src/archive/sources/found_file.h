#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "model/source.h"
#include "store/remote.h"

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
  /// It is a folder that counts as one file; see zarr_stores.h.
  bool is_zarr_store = false;
  /// Empty unless it is a symbolic link: where that leads in the end.
  std::string target;
  /// The locations of the other links to it that were found.
  std::vector<std::string> links;

  bool is_remote() const;
  /// What a row from it would record, but for the checksum.
  model::Source AsSource() const;
  /// What a task needs to read it.
  auto Fields() {
    return std::tie(path, uri, fault, size, modified, stamp, revision, is_zarr_store);
  }
};

/// Fills in what the disk says of `file.path`. Returns its type, such as `S_IFREG`, or 0.
int Inspect(FoundFile& file);

/// Inspects files one after another. For those in one folder, the kernel walks its path only once.
class FileInspector {
 public:
  FileInspector() = default;
  FileInspector(const FileInspector&) = delete;
  FileInspector& operator=(const FileInspector&) = delete;
  ~FileInspector();

  /// As the function of that name.
  int Inspect(FoundFile& file);

 private:
  std::string folder_;
  /// Of `folder_`, once a second file of it has come.
  int descriptor_ = -1;
};

FoundFile ObjectAt(const std::string& uri, const store::FileInfo& info);
std::string UriBelow(store::RemoteUri folder, const std::string& path);

/// With all links resolved, as far as they lead anywhere.
std::string RealPath(const std::string& uri);

}  // namespace lance_nd::archive
