#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/range.h"
#include "lance_nd/storage_options.h"
#include "lance_nd/time_point.h"

namespace lance_nd::store {

/// Safe to share between threads.
class InputFile {
 public:
  virtual ~InputFile() = default;
  virtual int64_t size() const = 0;
  /// Returns exactly these bytes; a range past the end is `Corrupt`.
  virtual Result<Bytes> Read(Range range) const = 0;
  /// One result a range. An object store joins ranges that lie close, and overlaps the requests.
  virtual Result<std::vector<Bytes>> ReadMany(RangeSpan ranges) const;
};

/// A file that is dropped without a successful `Finish` is removed.
class OutputFile {
 public:
  virtual ~OutputFile() = default;
  virtual Status Append(ByteSpan bytes) = 0;
  /// After this, the file and its name survive a power loss.
  virtual Status Finish() = 0;
};

struct FileInfo {
  int64_t size = 0;
  /// By the store's clock.
  TimePoint modified;
  /// An object's generation, or a checksum of its ETag; 0 if the store has none.
  uint64_t revision = 0;
  /// When its metadata last changed, if the store tells that apart.
  std::optional<TimePoint> relabelled = std::nullopt;
};

struct ListedFile : FileInfo {
  /// Without its folder.
  std::string name;
};

/// Immutable files below one root, by relative names with "/". Safe to share between threads.
class Store {
 public:
  virtual ~Store() = default;

  /// The root, as messages should show it.
  virtual const std::string& uri() const = 0;

  /// Whether a call is a round trip, so that fewer, larger and overlapping ones pay.
  virtual bool is_remote() const { return false; }

  /// Such a store only gives files by their names. It refuses all changes, and `CannotList` holds
  /// for its listings.
  virtual bool is_read_only() const { return false; }

  /// The root in one spelling, by which two stores can be compared. A local one starts with "/".
  virtual std::string location() const { return uri(); }

  /// A missing file gives an error for which `IsNotFound` holds, here or at the first read.
  /// With `expected_size` above 0, an object store makes no request.
  virtual Result<std::unique_ptr<InputFile>> Open(const std::string& name,
                                                  int64_t expected_size = 0) = 0;

  /// The last `size` bytes of a file, or all if it has fewer. One request.
  virtual Result<Bytes> ReadTail(const std::string& name, int64_t size);

  /// For names that nobody else can choose. The file may be seen before it is complete.
  virtual Result<std::unique_ptr<OutputFile>> Create(const std::string& name) = 0;

  /// The file appears whole at `Finish`, in the place of any other of that name. The name survives
  /// a power loss only after a `Flush` of its folder. A crash may leave a draft in that folder.
  virtual Result<std::unique_ptr<OutputFile>> Overwrite(const std::string& name) = 0;

  /// Makes the whole file appear at once and durably, or returns false if the name is taken.
  /// After an error the file may or may not exist.
  virtual Result<bool> PutIfAbsent(const std::string& name, ByteSpan content) = 0;

  /// Makes an empty file, or renews its time. A power loss may undo it.
  virtual Status Touch(const std::string& name) = 0;

  /// The names of the files and folders directly in `folder` ("" for the root), in any order.
  virtual Result<std::vector<std::string>> List(const std::string& folder) = 0;

  /// The first names of `List` in byte order, at least `count` of them if there are that many.
  virtual Result<std::vector<std::string>> ListFirst(const std::string& folder, size_t count);

  /// The files directly in `folder`, in any order.
  virtual Result<std::vector<ListedFile>> ListFiles(const std::string& folder);

  /// Empty if there is no such file, or it is a folder.
  virtual Result<std::optional<FileInfo>> Stat(const std::string& name) = 0;

  /// Removes the files durably, in any order. A missing one is no error.
  virtual Status Remove(const std::vector<std::string>& names) = 0;

  /// Makes durable what any process has done to the names in `folder` and in those above it: up to
  /// the root, or for "" all the way up. One that died may have left its work unflushed.
  virtual Status Flush(const std::string& /*folder*/) { return Status::OK(); }

  /// Takes away the folders that this object made and that are empty again.
  virtual void RemoveUnusedFolders() {}
};

/// Opens a local path or a `file://` URI. The folder need not exist yet.
Result<std::shared_ptr<Store>> OpenStore(std::string_view uri, const StorageOptions& options = {});

bool IsNotFound(const Status& status);
/// Whether an error says that a file is damaged or missing, and not that it could not be reached.
bool IsDamage(const Status& status);
inline bool CannotList(const Status& status) { return status.IsNotImplemented(); }

/// `InvalidArgument` for a store that is read-only.
Status CheckIsWritable(const Store& store);

/// Whether a file of this name is, or was, on its way to another name.
inline bool IsDraft(std::string_view name) { return name.ends_with(".draft"); }

/// False for names that could lead outside the root.
bool IsSafeName(std::string_view name);

/// `Corrupt` unless `IsSafeName` holds.
Status CheckName(std::string_view name, std::string_view store_uri);

/// `Corrupt` unless the range lies within a file of this size.
Status CheckRange(Range range, int64_t size, std::string_view path);

Result<Bytes> ReadFile(Store& store, const std::string& name);
Status OverwriteFile(Store& store, const std::string& name, ByteSpan content);

}  // namespace lance_nd::store
