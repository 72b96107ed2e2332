#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace lance_nd::store {

/// Whether this starts with `s3://`, `gs://`, `az://` or `memory://`, and so is no local path.
bool IsRemoteUri(std::string_view uri);

/// Whether this starts with `https://` or `http://`. Only a table is read from there.
bool IsWebUri(std::string_view uri);

struct RemoteUri {
  /// Without "://".
  std::string scheme;
  /// Or a web server's host, and perhaps its port.
  std::string bucket;
  /// With "%XX" decoded, and no "/" at either end. Empty for the whole bucket.
  std::string path;
};

/// Refuses a URI with a password or a query, without repeating it. So one that passes holds no
/// secret, and may be shown and stored.
Result<RemoteUri> ParseRemoteUri(std::string_view uri);

/// The inverse of `ParseRemoteUri`.
std::string FormatRemoteUri(const RemoteUri& uri);

/// Checks a store's names, and turns them into the keys of its bucket.
class Keys {
 public:
  explicit Keys(const RemoteUri& root)
      : uri_(FormatRemoteUri(root)), prefix_(root.path.empty() ? "" : root.path + "/") {}

  const std::string& uri() const { return uri_; }
  Result<std::string> OfFile(const std::string& name) const;
  /// What the keys in that folder start with.
  Result<std::string> OfFolder(const std::string& folder) const;

 private:
  std::string uri_;
  std::string prefix_;
};

/// A store whose names are flat keys, so that a folder is only a prefix.
class RemoteStore : public Store {
 public:
  /// The files at any depth below `folder` ("" for the root), named from there, in byte order.
  /// One request for each thousand files, however many folders they lie in.
  virtual Result<std::vector<ListedFile>> ListTree(const std::string& folder) = 0;

  /// For a file that others may replace at any time. A read that meets another size or revision
  /// than `listed` has is a refusal, so the bytes of two revisions never mix.
  virtual Result<std::unique_ptr<InputFile>> OpenAsListed(const std::string& name,
                                                          const FileInfo& listed) {
    return Open(name, listed.size);
  }
};

/// Marks an error as a refusal: the server works and knows the caller, but does not give this one
/// object or listing, as when it is archived, forbidden or replaced.
Status AsRefusal(const Status& error);
bool IsRefusal(const Status& status);

/// `OpenStore` for a URI of which `IsRemoteUri` or `IsWebUri` holds. It makes no request.
Result<std::shared_ptr<RemoteStore>> OpenRemoteStore(std::string_view uri,
                                                     const StorageOptions& options = {});

}  // namespace lance_nd::store
