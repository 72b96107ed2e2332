#include "store/local_store.h"
#include "store/memory_store.h"
#include "store/percent_coding.h"
#include "store/remote.h"

namespace lance_nd::store {

Result<std::shared_ptr<RemoteStore>> OpenRemoteStore(std::string_view uri,
                                                     const StorageOptions& /*options*/) {
  ARROW_ASSIGN_OR_RAISE(const RemoteUri parts, ParseRemoteUri(uri));
  if (parts.scheme == "memory") return OpenMemoryStore(parts);
  return InvalidArgument("{}: {}:// is not supported", uri, parts.scheme);
}

Result<std::shared_ptr<Store>> OpenStore(std::string_view uri, const StorageOptions& options) {
  constexpr std::string_view kFileScheme = "file://";
  if (uri.empty() || uri.find('\0') != std::string_view::npos) {
    return InvalidArgument("a table's path must not be empty or hold a NUL character");
  }
  if (IsRemoteUri(uri)) return OpenRemoteStore(uri, options);
  if (uri.starts_with(kFileScheme)) {
    return OpenLocalStore(PercentDecode(uri.substr(kFileScheme.size())), uri);
  }
  if (const size_t colon = uri.find("://"); colon < uri.find('/')) {
    // The rest of such a URI may hold a secret.
    return InvalidArgument("{}:// is not supported; give a path, or an s3://, gs:// or az:// URI",
                           uri.substr(0, colon));
  }
  return OpenLocalStore(uri, uri);
}

}  // namespace lance_nd::store
