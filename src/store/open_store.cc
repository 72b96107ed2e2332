#include <dlfcn.h>

#include "base/own_location.h"
#include "store/cloud/module.h"
#include "store/local_store.h"
#include "store/memory_store.h"
#include "store/percent_coding.h"
#include "store/remote.h"

namespace lance_nd::store {
namespace {

/// In the folder "lib" that holds this library, or that lies beside this program's.
std::string CloudModulePath() {
  const auto& [folder, is_library] = FindOwnLocation();
  return folder / (is_library ? "" : "../lib") / "liblance_nd_cloud.so";
}

Result<decltype(&LanceNdOpenCloudStore)> LoadCloudModule() {
  void* module = dlopen(CloudModulePath().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "LanceNdOpenCloudStore");
  if (entry == nullptr) {
    return Status::IOError("cannot load the code for buckets: ", dlerror(), "; reinstall lance-nd");
  }
  return reinterpret_cast<decltype(&LanceNdOpenCloudStore)>(entry);
}

}  // namespace

Result<std::shared_ptr<RemoteStore>> OpenRemoteStore(std::string_view uri,
                                                     const StorageOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const RemoteUri parts, ParseRemoteUri(uri));
  if (parts.scheme == "memory") return OpenMemoryStore(parts);
  ARROW_ASSIGN_OR_RAISE(const auto open, LoadCloudModule());
  Result<std::shared_ptr<RemoteStore>> store;
  open(parts, options, store);
  return store;
}

Result<std::shared_ptr<Store>> OpenStore(std::string_view uri, const StorageOptions& options) {
  constexpr std::string_view kFileScheme = "file://";
  if (uri.empty() || uri.find('\0') != std::string_view::npos) {
    return InvalidArgument("a table's path must not be empty or hold a NUL character");
  }
  if (IsRemoteUri(uri) || IsWebUri(uri)) return OpenRemoteStore(uri, options);
  if (uri.starts_with(kFileScheme)) {
    return OpenLocalStore(PercentDecode(uri.substr(kFileScheme.size())), uri);
  }
  if (const size_t colon = uri.find("://"); colon < uri.find('/')) {
    // The rest of such a URI may hold a secret.
    return InvalidArgument(
        "{}:// is not supported; give a path, or an s3://, gs://, az:// or https:// URI",
        uri.substr(0, colon));
  }
  return OpenLocalStore(uri, uri);
}

}  // namespace lance_nd::store
