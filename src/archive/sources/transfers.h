#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <arrow/util/cancel.h>

#include "archive/sources/sources.h"
#include "store/remote.h"

/// libnetcdf knows no buckets, so objects pass through a temporary folder.
namespace lance_nd::archive {

/// Removed with all that is in it.
class TemporaryFolder {
 public:
  static Result<std::unique_ptr<TemporaryFolder>> Make();

  explicit TemporaryFolder(std::filesystem::path path) : path_(std::move(path)) {}
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  const std::filesystem::path path_;
};

/// Opens objects, and each bucket once. Safe to share between threads.
class Buckets {
 public:
  explicit Buckets(const StorageOptions& storage) : storage_(storage) {}

  const StorageOptions& storage() const { return storage_; }

  /// Its reads fail if the object is no longer as it was found.
  Result<std::unique_ptr<store::InputFile>> Open(const FoundFile& file);

 private:
  const StorageOptions& storage_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<store::RemoteStore>> by_root_;
};

/// Whether other objects can be read in spite of this error.
bool IsAboutOneObject(const Status& status);

Status ReadInSteps(const store::InputFile& input, const arrow::StopToken& stop,
                   const std::function<Status(ByteSpan)>& take);

/// Copies an object, or all objects of a Zarr store, to `path`.
Status Download(const FoundFile& file, const std::filesystem::path& path,
                const StorageOptions& storage, const arrow::StopToken& stop);

/// Copies these files from below `folder`.
Status Upload(const std::filesystem::path& folder, std::span<const std::string> names,
              store::Store& bucket, const arrow::StopToken& stop);

/// Local paths for some files. The copies go with this object.
class Downloads {
 public:
  /// The facts of a source whose copy has other bytes.
  struct Original {
    int64_t mtime_ns = 0;
    int64_t size = 0;
    std::string checksum;
  };

  /// How many of the first files to take at once, so that the copies stay within bounds.
  static size_t CountToTake(std::span<const FoundFile> files);

  static Result<Downloads> Fetch(std::span<const FoundFile> files, const StorageOptions& storage,
                                 const arrow::StopToken& stop);

  /// One for each file. Nothing is there for one that has a fault.
  const std::vector<std::string>& paths() const { return paths_; }
  /// The `InvalidArgument` that says why this one object could not be had, if so.
  const Status& fault(size_t index) const { return faults_[index]; }
  /// Null unless an engine has converted it.
  const Original* original(size_t index) const {
    return originals_.empty() ? nullptr : &originals_[index];
  }

 private:
  friend class Fetcher;

  std::unique_ptr<TemporaryFolder> folder_;
  std::vector<std::string> paths_;
  std::vector<Status> faults_;
  std::vector<Original> originals_;
};

}  // namespace lance_nd::archive
