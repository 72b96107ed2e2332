#pragma once

#include <string>
#include <string_view>

#include "store/remote.h"

namespace lance_nd::store {

/// `Corrupt` unless the range lies within a file of this size.
Status CheckRange(Range range, int64_t size, std::string_view path);

/// `Corrupt` unless `IsSafeName` holds.
Status CheckName(std::string_view name, std::string_view store_uri);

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

}  // namespace lance_nd::store
